kafka:
  - brokers: kafka:9092
    groups:
      include: ["*", console-consumer-*]
