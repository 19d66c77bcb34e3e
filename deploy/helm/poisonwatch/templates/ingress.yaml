{{- if .Values.ingress.enabled }}
{{- $settings := .Values.ingress }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "poisonwatch.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "poisonwatch.labels" . | nindent 4 }}
  {{- with $settings.annotations }}
  annotations:
    {{- range $name, $value := . }}
    {{ $name }}: {{ quote $value }}
    {{- end }}
  {{- end }}
spec:
  {{- with $settings.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $settings.tlsSecretName }}
  tls:
    - hosts: [{{ quote $settings.host }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ required "ingress.host must name the status page's host" $settings.host | quote }}
      http:
        paths:
          - path: {{ $settings.path | default "/" | quote }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "poisonwatch.fullname" . }}
                port:
                  name: http
{{- end }}
