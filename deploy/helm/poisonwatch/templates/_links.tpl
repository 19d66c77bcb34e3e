{{/* Where people open the status page, with no trailing slash. Empty if no value says. */}}
{{- define "poisonwatch.externalUrl" -}}
{{- $ingress := .Values.ingress | default dict }}
{{- if .Values.externalUrl }}
{{- trimSuffix "/" .Values.externalUrl }}
{{- else if $ingress.enabled }}
{{- printf "%s://%s%s" (empty $ingress.tlsSecretName | ternary "http" "https") $ingress.host ($ingress.path | default "") | trimSuffix "/" }}
{{- end }}
{{- end }}

{{/*
Commands run inside a pod, which has the network, the configuration and the secrets that they need.
It is always the first replica, so that one command finds the file that another has saved.
*/}}
{{- define "poisonwatch.commandPrefix" -}}
{{- $pod := printf (include "poisonwatch.persistent" . | empty | ternary "deploy/%s" "pod/%s-0") (include "poisonwatch.workloadName" .) -}}
{{ .Values.commandPrefix | default (printf "kubectl --namespace %s exec %s -- poisonwatch" .Release.Namespace $pod) }}
{{- end }}

{{/* Not empty if the configuration has a setting that only `poisonwatch rules` can put into the rules. */}}
{{- define "poisonwatch.tunesRules" -}}
{{- $config := include "poisonwatch.config" . | fromYaml }}
{{- if $config.thresholds }}true{{ end }}
{{- range concat ($config.kafka | default list) ($config.rabbitmq | default list) }}
{{- range (. | default dict).overrides }}{{ if or .labels .flood_per_minute }}true{{ end }}{{ end }}
{{- end }}
{{- end }}
