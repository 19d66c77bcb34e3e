kafka:
  - name: by-api-key
    brokers: pkc-12345.eu-west-1.aws.confluent.cloud:9092
    tls: true
    sasl: {mechanism: PLAIN, username: THE_API_KEY, password_file: /run/secrets/api-secret}
  - name: by-oauth
    brokers: pkc-67890.eu-west-1.aws.confluent.cloud:9092
    tls: true
    sasl:
      mechanism: OAUTHBEARER
      oauth2:
        token_url: https://login.example.com/oauth2/token
        client_id: poisonwatch
        client_secret_file: /run/secrets/client-secret
      extensions: {logicalCluster: lkc-abc123, identityPoolId: pool-abcd}
