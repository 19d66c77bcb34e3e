kafka:
  - brokers: [kafka-1:9092]
    overrides:
      - {group: "fraud-*", always_on: true, stall_after: 15m}
      - {group: "connect-s3-*", tolerated_lag: 1}
