kafka:
  - name: production-2
    brokers: [kafka-1:9092]
    detail: topic
    groups:
      exclude: ["/[a-m].*/"]
    dead_letter_topics:
      exclude: ["*"]
