kafka:
  - brokers: my-namespace.servicebus.windows.net:9093
    tls: true
    sasl: {mechanism: PLAIN, username: $ConnectionString, password_file: /run/secrets/connection-string}
