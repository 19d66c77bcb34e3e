{{- if .Values.prometheusRule.enabled }}
{{- /* The rules hold Prometheus's own templates, so they are read as data and never go through tpl. */}}
{{- $settings := .Values.prometheusRule }}
{{- $files := list $settings.ruleFile }}
{{- if not $settings.ruleFile }}
{{- if include "poisonwatch.tunesRules" . }}
{{- fail "config has thresholds, or overrides with labels or flood_per_minute, which the chart's default rules would ignore. Run `poisonwatch rules --config.file=FILE > rules.yml` on that config, and add --set-file prometheusRule.ruleFile=rules.yml" }}
{{- end }}
{{- $files = list }}
{{- range $path, $_ := .Files.Glob "rules/*.rules.yml" }}
{{- $files = append $files ($.Files.Get $path) }}
{{- end }}
{{- end }}
{{- $local := "http://localhost:10073" }}
{{- $page := include "poisonwatch.externalUrl" . | default $local }}
{{- $runbooks := $settings.runbookUrl | default (print $local "/runbooks") | trimSuffix "/" }}
{{- $groups := list }}
{{- range $files }}
{{- $file := replace (print $local "/runbooks") $runbooks . | replace $local $page | fromYaml }}
{{- $groups = concat $groups (required "prometheusRule.ruleFile must be a Prometheus rule file, with groups at its top" $file.groups) }}
{{- end }}
{{- range $groups }}
{{- range $rule := .rules }}
{{- if $rule.alert }}
{{- if eq $rule.alert "PoisonwatchDown" }}
{{- /* A pod that is down runs no command. */}}
{{- $_ := set ($rule.annotations | default dict) "command" (printf "kubectl --namespace %s logs deploy/%s" $.Release.Namespace (include "poisonwatch.fullname" $)) }}
{{- else if eq $rule.alert "PoisonwatchRulesOutdated" }}
{{- $_ := set ($rule.annotations | default dict) "command" (print (include "poisonwatch.commandPrefix" $) " rules --config.file=/etc/poisonwatch/config/poisonwatch.yml") }}
{{- end }}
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
