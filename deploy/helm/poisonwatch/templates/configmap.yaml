{{- if not .Values.existingConfigSecret }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "poisonwatch.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "poisonwatch.labels" . | nindent 4 }}
data:
  poisonwatch.yml: |
    {{- include "poisonwatch.config" . | nindent 4 }}
{{- end }}
