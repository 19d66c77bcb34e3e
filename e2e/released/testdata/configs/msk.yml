kafka:
  - brokers: b-1.orders.abc123.c2.kafka.eu-west-1.amazonaws.com:9098
    sasl: {mechanism: AWS_MSK_IAM}
