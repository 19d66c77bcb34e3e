{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "poisonwatch.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "poisonwatch.labelsWith" (list . .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "poisonwatch.selectorLabels" . | nindent 6 }}
  endpoints:
    {{- $own := dict "port" "http" }}
    {{- range $field, $value := pick .Values.serviceMonitor "interval" "scrapeTimeout" }}
    {{- if $value }}{{ $_ := set $own $field $value }}{{ end }}
    {{- end }}
    {{- mergeOverwrite $own (.Values.serviceMonitor.endpoint | default dict) | list | toYaml | nindent 4 }}
{{- end }}
