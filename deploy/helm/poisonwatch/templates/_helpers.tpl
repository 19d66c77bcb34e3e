{{- define "poisonwatch.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "poisonwatch.fullname" -}}
{{- $name := include "poisonwatch.name" . }}
{{- $full := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{ .Values.fullnameOverride | default $full | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Not empty unless persistence is turned off. After helm upgrade --reuse-values, the value may be missing. */}}
{{- define "poisonwatch.persistent" -}}
{{- if ne (toString (.Values.persistence | default dict).enabled) "false" }}true{{ end }}
{{- end }}

{{/* A StatefulSet labels its pods with its name and a hash, which together must fit in 63 characters. */}}
{{- define "poisonwatch.workloadName" -}}
{{ include "poisonwatch.fullname" . | trunc (include "poisonwatch.persistent" . | empty | ternary 63 52) | trimSuffix "-" }}
{{- end }}

{{- define "poisonwatch.selectorLabels" -}}
app.kubernetes.io/name: {{ include "poisonwatch.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "poisonwatch.labels" -}}
{{ include "poisonwatch.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/component: metrics
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes the root context and the user's labels. --set makes numbers of some, and labels must be strings. */}}
{{- define "poisonwatch.labelsWith" -}}
{{- $labels := include "poisonwatch.labels" (first .) | fromYaml }}
{{- range $name, $value := last . }}{{ $_ := set $labels $name (toString $value) }}{{ end }}
{{- toYaml $labels }}
{{- end }}

{{- define "poisonwatch.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "poisonwatch.fullname" .) "default") }}
{{- end }}

{{/* Not empty if no value can name a cluster. Beside a real one, the default would page as a source that is down. */}}
{{- define "poisonwatch.watchesDefault" -}}
{{- $config := .Values.config | default dict }}
{{- $byFlag := list .Values.extraArgs .Values.env | toJson | regexMatch "(?i)kafka[._]broker|rabbitmq[._]url" }}
{{- if not (or .Values.existingConfigSecret .Values.envFrom $byFlag (kindIs "string" $config) $config.kafka $config.rabbitmq) }}true{{ end }}
{{- end }}

{{/* The default cluster is not in values.yaml, where it would be merged into a RabbitMQ-only config. */}}
{{- define "poisonwatch.config" -}}
{{- $config := deepCopy (.Values.config | default dict) }}
{{- if include "poisonwatch.watchesDefault" . }}
{{- $_ := set $config "kafka" (list (dict "brokers" (list "kafka:9092"))) }}
{{- end }}
{{- kindIs "string" $config | ternary $config (toYaml $config) }}
{{- end }}
