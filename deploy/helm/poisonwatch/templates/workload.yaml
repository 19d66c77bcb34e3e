{{- $persistent := include "poisonwatch.persistent" . }}
{{- $persistence := .Values.persistence | default dict }}
{{- $savedClaim := (.Values.savedFiles | default dict).existingClaim -}}
apiVersion: apps/v1
kind: {{ empty $persistent | ternary "Deployment" "StatefulSet" }}
metadata:
  name: {{ include "poisonwatch.workloadName" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "poisonwatch.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  {{- if $persistent }}
  serviceName: {{ include "poisonwatch.fullname" . }}
  # In order, a pod that a bad configuration keeps from starting would hold up the update that mends it.
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      # An upgrade may change nothing here, so it has no label with a version.
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ $persistence.size | default "1Gi" | quote }}
  {{- else if $savedClaim }}
  # The old pod goes first: on another node, the new one would wait for a ReadWriteOnce claim for ever.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "poisonwatch.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "poisonwatch.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      annotations:
        checksum/config: {{ include "poisonwatch.config" . | sha256sum | quote }}
        {{- range $name, $value := .Values.podAnnotations }}
        {{ $name }}: {{ quote $value }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "poisonwatch.serviceAccountName" . }}
      automountServiceAccountToken: false
      # A Service named poisonwatch-... would set POISONWATCH_* variables, which are read as flags.
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: poisonwatch
          {{- /* Without toJson, the tag 20260101 would be printed as a float. */}}
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion | toJson | trimAll `"` }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --config.file=/etc/poisonwatch/config/poisonwatch.yml
            {{- if .Values.existingWebConfigSecret }}
            - --web.config.file=/etc/poisonwatch/web/web.yml
            {{- end }}
            {{- $own := join " " .Values.extraArgs }}
            {{- if not (contains "--storage.path" $own) }}
            - --storage.path=/data/state
            {{- end }}
            {{- if and (include "poisonwatch.externalUrl" .) (not (contains "--web.external-url" $own)) }}
            - {{ print "--web.external-url=" (include "poisonwatch.externalUrl" .) | quote }}
            {{- end }}
            {{- if not (contains "--web.command-prefix" $own) }}
            - {{ print "--web.command-prefix=" (include "poisonwatch.commandPrefix" .) | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- range $field, $value := pick .Values "env" "envFrom" "resources" "securityContext" }}
          {{- if $value }}
          {{- dict $field $value | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
          workingDir: /saved
          ports:
            - name: http
              containerPort: 10073
          {{- range $probe, $path := dict "livenessProbe" "/-/healthy" "readinessProbe" "/-/ready" }}
          {{ $probe }}:
            timeoutSeconds: 5
            {{- if $.Values.existingWebConfigSecret }}
            tcpSocket:
              port: http
            {{- else }}
            httpGet:
              path: {{ $path }}
              port: http
            {{- end }}
          {{- end }}
          volumeMounts:
            # The state is a replica's own, so it never goes to a claim that replicas share.
            - name: data
              mountPath: /data
            {{- if $savedClaim }}
            - name: saved
              mountPath: /saved
            {{- else }}
            - name: data
              mountPath: /saved
              subPath: saved
            {{- end }}
            - name: config
              mountPath: /etc/poisonwatch/config
              readOnly: true
            {{- if .Values.existingWebConfigSecret }}
            - name: web
              mountPath: /etc/poisonwatch/web
              readOnly: true
            {{- end }}
            {{- range $i, $secret := .Values.existingSecrets }}
            - name: secret-{{ $i }}
              mountPath: /etc/poisonwatch/secrets/{{ $secret }}
              readOnly: true
            {{- end }}
      volumes:
        {{- if not $persistent }}
        - name: data
          emptyDir: {}
        {{- end }}
        {{- with $savedClaim }}
        - name: saved
          persistentVolumeClaim:
            claimName: {{ quote . }}
        {{- end }}
        - name: config
          {{- with .Values.existingConfigSecret }}
          secret:
            secretName: {{ quote . }}
          {{- else }}
          configMap:
            name: {{ include "poisonwatch.fullname" . }}
          {{- end }}
        {{- with .Values.existingWebConfigSecret }}
        - name: web
          secret:
            secretName: {{ quote . }}
        {{- end }}
        {{- range $i, $secret := .Values.existingSecrets }}
        - name: secret-{{ $i }}
          secret:
            secretName: {{ quote $secret }}
        {{- end }}
