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
    {{- $own := pick .Values.serviceMonitor "interval" "scrapeTimeout" }}
    {{- merge (dict "port" "http") .Values.serviceMonitor.endpoint $own | list | toYaml | nindent 4 }}
{{- end }}
