rabbitmq:
  - url: https://my-instance.rmq.cloudamqp.com
    basic_auth: {username: my-user, password_file: /run/secrets/password}
