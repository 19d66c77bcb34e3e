kafka:
  - brokers: my-cluster-kafka-bootstrap.kafka.svc:9093
    tls_config:
      ca_file: /etc/poisonwatch/secrets/my-cluster-cluster-ca-cert/ca.crt
      cert_file: /etc/poisonwatch/secrets/my-user/user.crt
      key_file: /etc/poisonwatch/secrets/my-user/user.key
