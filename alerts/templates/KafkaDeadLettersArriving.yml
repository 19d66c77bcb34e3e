- alert: KafkaDeadLettersArriving
  expr: |
    max_over_time(poisonwatch:kafka_dead_letters:per_minute[15m]) > 0
  annotations:
    description: >-
      Dead-letter topic {{ printf "%q" $labels.topic }} on {{ $labels.broker_cluster }} received records in the last 15 minutes,
      up to {{ humanize $value }} a minute.
