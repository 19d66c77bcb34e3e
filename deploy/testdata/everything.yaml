image: {tag: 20260101}
config:
  rabbitmq:
    - url: http://rabbitmq:15672
      max_series: 2000000
      basic_auth: {username: monitor, password: "${PATH}"}
existingSecrets: [kafka.tls]
existingWebConfigSecret: web
extraArgs: [--log.level=debug]
ingress: {enabled: true, host: ops.example.com, path: /poisonwatch/, tlsSecretName: ops-tls}
envFrom: [{secretRef: {name: passwords}}]
nodeSelector: {pool: infra}
podAnnotations: {retries: 3}
serviceMonitor:
  enabled: true
  labels: {release: 7}
  endpoint: {scheme: https}
prometheusRule:
  enabled: true
  alertLabels: {team: streams}
  runbookUrl: https://wiki.example.com/runbooks
dashboards:
  enabled: true
