kafka:
  - name: production-1
    brokers: [kafka-1:9092]
    detail: topic
    groups:
      include: ["/[a-m].*/"]
