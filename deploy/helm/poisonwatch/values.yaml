# Build the image from the Dockerfile, push it to your own registry, and name it here.
image:
  repository: poisonwatch
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The exporter's configuration file, as values or as text: see docs/configuration.md. It goes into
# a ConfigMap, so give secrets as files or as ${NAME}. If neither it, extraArgs nor env names a
# cluster, and there is no envFrom, Kafka at kafka:9092 is watched.
config:
# A Secret whose key poisonwatch.yml is used in place of config.
existingConfigSecret: ""
# Secrets to mount, each at /etc/poisonwatch/secrets/<name>/. Rotated files are picked up.
existingSecrets: []
# A Secret whose key web.yml sets the listener's TLS and basic auth. It is mounted at
# /etc/poisonwatch/web/. Those cover the probes too, which then only open a connection.
existingWebConfigSecret: ""

extraArgs: []
env: []
envFrom: []

# With two, a restart leaves no gap. The rules and dashboards count each finding once.
replicaCount: 1

# A volume for each replica, with the exporter's state and the files that --save writes. It outlasts helm uninstall.
persistence:
  # false is for a cluster with no storage class. Both then last only as long as the pod.
  enabled: true
  # Kubernetes lets no upgrade change these two: see docs/install.md. Default: the cluster's default class.
  storageClass: ""
  size: 1Gi

resources:
  requests:
    cpu: 50m
    memory: 128Mi

service:
  type: ClusterIP
  port: 10073
  annotations: {}

# Where people open the status page, for the links in notifications. Default: the Ingress's address,
# or else http://localhost:10073, which needs kubectl port-forward.
externalUrl: ""
# What stands for the word poisonwatch in commands to copy. Default: kubectl exec into the exporter's first pod.
commandPrefix: ""
# Those commands write their --save files in the pod's /saved, which is their working directory.
savedFiles:
  # A PersistentVolumeClaim for those files, in place of each replica's volume. Replicas on several nodes need ReadWriteMany.
  existingClaim: ""

# The page has no login of its own: add one with annotations, or with existingWebConfigSecret.
ingress:
  enabled: false
  className: ""
  host: ""
  path: /
  # With a Secret of type kubernetes.io/tls, links use https.
  tlsSecretName: ""
  annotations: {}

serviceAccount:
  create: true
  name: ""
  # Such as eks.amazonaws.com/role-arn, for MSK's IAM authentication.
  annotations: {}

serviceMonitor:
  enabled: false
  # What your Prometheus's serviceMonitorSelector asks for, such as release: kube-prometheus-stack.
  labels: {}
  interval: 30s
  # At most the interval, or the Operator drops the monitor. Default: Prometheus's own.
  scrapeTimeout: ""
  # More fields of the endpoint, such as scheme, tlsConfig, basicAuth or relabelings.
  endpoint: {}

prometheusRule:
  # The rules cover every exporter that Prometheus scrapes, so enable them in one release only.
  enabled: false
  # What your Prometheus's ruleSelector asks for.
  labels: {}
  # Labels to add to every alert.
  alertLabels: {}
  # Where people can open the runbooks. Default: on the status page.
  runbookUrl: ""
  # A rule file to use in place of the pack: --set-file it to what `poisonwatch rules` prints.
  # It is required if config has thresholds, or overrides with labels or flood_per_minute.
  ruleFile: ""

dashboards:
  enabled: false
  # Default: the release's.
  namespace: ""
  # What Grafana's sidecar looks for.
  labels:
    grafana_dashboard: "1"
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

nameOverride: ""
fullnameOverride: ""
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
