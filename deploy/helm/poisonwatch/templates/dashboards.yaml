{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "poisonwatch.fullname" $ }}-dashboard-{{ base $path | trimPrefix "poisonwatch-" | trimSuffix ".json" }}
  namespace: {{ $.Values.dashboards.namespace | default $.Release.Namespace }}
  labels:
    {{- include "poisonwatch.labelsWith" (list $ $.Values.dashboards.labels) | nindent 4 }}
  {{- with $.Values.dashboards.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- /* The links to findings lead to this release's status page. */}}
  {{- $local := "http://localhost:10073" }}
  {{- dict (base $path) ($.Files.Get $path | replace $local (include "poisonwatch.externalUrl" $ | default $local)) | toYaml | nindent 2 }}
{{- end }}
{{- end }}
