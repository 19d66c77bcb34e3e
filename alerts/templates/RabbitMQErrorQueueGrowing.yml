- alert: RabbitMQErrorQueueGrowing
  expr: |
    max without (<< replica >>) (poisonwatch_rabbitmq_error_queue_messages)
    - max without (<< replica >>) (poisonwatch_rabbitmq_error_queue_messages offset 10m)
    >= << threshold "queue-growth" >>
    << unlessFloodIsOver "10m" >>
  for: 15m
  keep_firing_for: 3m
  annotations:
    description: >-
      Error queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }}
      keeps growing, by {{ humanize $value }} messages in the last 10 minutes.
