- alert: RabbitMQErrorQueueGrowing
  expr: |
    # last_over_time, so that a poll which cannot read the queue does not restart the wait.
    max without (<< replica >>) (last_over_time(poisonwatch_rabbitmq_error_queue_messages[2m]))
    - max without (<< replica >>) (last_over_time(poisonwatch_rabbitmq_error_queue_messages[2m] offset 10m))
    >= << threshold "queue-growth" >>
    << unlessFloodIsOver "10m" >>
  for: 15m
  keep_firing_for: 3m
  annotations:
    description: >-
      Error queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }}
      keeps growing, by {{ humanize $value }} messages in the last 10 minutes.
