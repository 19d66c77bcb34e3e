- alert: KafkaTransactionHanging
  expr: |
    time() - min without (<< replica >>) (poisonwatch_kafka_open_transaction_since_timestamp_seconds)
    >= << seconds "transaction-age" >>
  keep_firing_for: 3m
  annotations:
    description: >-
      A transaction has been open on topic {{ printf "%q" $labels.topic }}, partition {{ $labels.partition }} of {{ $labels.broker_cluster }}
      for {{ humanizeDuration $value }}. No read_committed consumer can pass it. The producer is at fault.
