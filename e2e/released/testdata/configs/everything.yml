poll_interval: 15s

kafka:
  - name: production
    brokers: [kafka-1:9092, kafka-2:9092]
    stall_after: 2m
    always_on: [payments-*, connect-*]
    groups:
      exclude: [loadtest-*]
    topics:
      exclude: ["*-scratch"]
    dead_letter_topics:
      include: [graveyard.*]
      exclude: [audit.errors]
    dead_letter_sources:
      - {topic: rejected-orders, source: orders}
    overrides:
      - group: flink-*            # commits at each checkpoint
        stall_after: 25m
      - group: warehouse-sink     # commits one short
        tolerated_lag: 1

rabbitmq:
  - name: production
    url: https://rabbitmq.example.com:15671
    basic_auth:
      username: poisonwatch
      password: ${RABBITMQ_PASSWORD}
    sample_headers: true
    vhosts:
      exclude: [test-*]
    error_queues:
      include: [parked.*]

schema_registry:
  url: http://registry:8081
