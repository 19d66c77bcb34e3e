- alert: RabbitMQErrorQueueFull
  expr: |
    max without (<< replica >>) (poisonwatch_rabbitmq_error_queue_messages and poisonwatch_rabbitmq_error_queue_full == 1)
  for: 5m
  keep_firing_for: 3m
  annotations:
    description: >-
      Error queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }}
      is at its limit, with a depth of {{ humanize $value }}. Each new failure now loses a message.
