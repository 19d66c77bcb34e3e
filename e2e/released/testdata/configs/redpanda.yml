kafka:
  - brokers: redpanda.example.com:9092
    tls: true
    sasl: {mechanism: SCRAM-SHA-256, username: poisonwatch, password_file: /run/secrets/password}
