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

{{/* The exporter's own source flags, quoted for a shell. A secret given as an argument is left out. */}}
{{- define "poisonwatch.sourceFlags" -}}
--config.file=/etc/poisonwatch/config/poisonwatch.yml
{{- /* A value may be an argument of its own, after its flag. */}}
{{- range regexReplaceAll "\n([^-])" (join "\n" .Values.extraArgs) "=${1}" | splitList "\n" }}
{{- if and (regexMatch `^--(no-)?(kafka|rabbitmq|schema-registry)\.` .) (not (regexMatch `^[^=]*(password|secret)=` .)) }}
{{- printf " '%s'" (regexReplaceAll `([=,](\w+://)?)[^,=/]*:[^,]*@` . "${1}" | replace "'" `'\''` | replace "{{" `{{ "{{" }}`) }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes the root context and an alert's command, and returns the command as it runs in this release. */}}
{{- define "poisonwatch.alertCommand" -}}
{{- $root := first . }}
{{- $cluster := "--cluster='{{ reReplaceAll `'` `'\\''` $labels.broker_cluster }}'" }}
{{- $flags := printf "%s %s" (include "poisonwatch.sourceFlags" $root) $cluster }}
{{- $command := regexReplaceAllLiteral `--config\.file=/[^ "]+` (last .) "--config.file=/etc/poisonwatch/config/poisonwatch.yml" }}
{{- $command = regexReplaceAllLiteral `--(kafka\.broker|rabbitmq\.url)=\{\{ if match .*?(ADDRESS|URL)\{\{ end \}\}` $command $flags }}
{{- /* One of Kafka's own tools would need an address and a login that only the pod has. */}}
{{- if contains "ADDRESS" $command }}{{ $command = printf "poisonwatch check %s" $flags }}{{ end }}
{{- regexReplaceAllLiteral `^poisonwatch ` $command (printf "%s " (include "poisonwatch.commandPrefix" $root)) }}
{{- end }}

{{/* Not empty if the configuration has a setting that only `poisonwatch rules` can put into the rules. */}}
{{- define "poisonwatch.tunesRules" -}}
{{- $config := include "poisonwatch.config" . | fromYaml }}
{{- if $config.thresholds }}true{{ end }}
{{- range concat ($config.kafka | default list) ($config.rabbitmq | default list) }}
{{- range (. | default dict).overrides }}{{ if or .labels .flood_per_minute }}true{{ end }}{{ end }}
{{- end }}
{{- end }}
