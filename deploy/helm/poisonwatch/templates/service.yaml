apiVersion: v1
kind: Service
metadata:
  name: {{ include "poisonwatch.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "poisonwatch.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "poisonwatch.selectorLabels" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
