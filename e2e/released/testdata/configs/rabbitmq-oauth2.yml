rabbitmq:
  - url: https://rabbitmq.example.com:15671
    tls_config: {ca_file: ca.pem, cert_file: client.pem, key_file: client.key}
    oauth2:
      token_url: https://login.example.com/oauth2/token
      client_id: poisonwatch
      client_secret_file: /run/secrets/client-secret
      scopes: ["rabbitmq.tag:monitoring", "rabbitmq.read:*/*"]
