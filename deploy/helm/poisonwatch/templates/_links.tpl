{{/* Where people open the status page, with no trailing slash. Empty if no value says. */}}
{{- define "poisonwatch.externalUrl" -}}
{{- $ingress := .Values.ingress | default dict }}
{{- if .Values.externalUrl }}
{{- trimSuffix "/" .Values.externalUrl }}
{{- else if $ingress.enabled }}
{{- printf "%s://%s%s" (empty $ingress.tlsSecretName | ternary "http" "https") $ingress.host ($ingress.path | default "") | trimSuffix "/" }}
{{- end }}
{{- end }}

{{/* Commands run inside the pod, which has the network, the configuration and the secrets that they need. */}}
{{- define "poisonwatch.commandPrefix" -}}
{{ .Values.commandPrefix | default (printf "kubectl --namespace %s exec deploy/%s -- poisonwatch" .Release.Namespace (include "poisonwatch.fullname" .)) }}
{{- end }}

{{/* Not empty if the configuration has a setting that only `poisonwatch rules` can put into the rules. */}}
{{- define "poisonwatch.tunesRules" -}}
{{- $config := include "poisonwatch.config" . | fromYaml }}
{{- if $config.thresholds }}true{{ end }}
{{- range concat ($config.kafka | default list) ($config.rabbitmq | default list) }}
{{- range (. | default dict).overrides }}{{ if or .labels .flood_per_minute }}true{{ end }}{{ end }}
{{- end }}
{{- end }}
