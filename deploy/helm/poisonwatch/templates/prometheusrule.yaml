{{- if .Values.prometheusRule.enabled }}
{{- /* The rules hold Prometheus's own templates, so they are read as data and never go through tpl. */}}
{{- $settings := .Values.prometheusRule }}
{{- $files := list $settings.ruleFile }}
{{- if not $settings.ruleFile }}
{{- $files = list }}
{{- range $path, $_ := .Files.Glob "rules/*.rules.yml" }}
{{- $files = append $files ($.Files.Get $path) }}
{{- end }}
{{- end }}
{{- $runbooks := printf "%s/" (trimSuffix "/" $settings.runbookUrl) }}
{{- $groups := list }}
{{- range $files }}
{{- $file := replace "http://localhost:10073/runbooks/" $runbooks . | fromYaml }}
{{- $groups = concat $groups (required "prometheusRule.ruleFile must be a Prometheus rule file, with groups at its top" $file.groups) }}
{{- end }}
{{- range $groups }}
{{- range $rule := .rules }}
{{- if $rule.alert }}
{{- range $name, $value := $settings.alertLabels }}
{{- $_ := set $rule "labels" (set ($rule.labels | default dict) $name (toString $value)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "poisonwatch.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "poisonwatch.labelsWith" (list . $settings.labels) | nindent 4 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
