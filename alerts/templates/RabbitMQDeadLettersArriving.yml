- alert: RabbitMQDeadLettersArriving
  expr: |
    max_over_time(poisonwatch:rabbitmq_dead_letters:per_minute[15m]) > 0
  annotations:
    description: >-
      Error queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }}
      received messages in the last 15 minutes, up to {{ humanize $value }} a minute.
