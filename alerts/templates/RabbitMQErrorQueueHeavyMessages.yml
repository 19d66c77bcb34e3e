- alert: RabbitMQErrorQueueHeavyMessages
  expr: |
    max without (<< replica >>, part) (
      poisonwatch_rabbitmq_error_queue_bytes_per_message{part=~"headers|all"} >= << threshold "heavy-header-bytes" >>
      or
      poisonwatch_rabbitmq_error_queue_bytes_per_message{part="body"} >= << threshold "heavy-body-bytes" >>
    )
  for: 10m
  keep_firing_for: 3m
  annotations:
    description: >-
      Messages in error queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }}
      weigh at least {{ humanize1024 $value }}B each. The broker's byte figures and byte limits may leave headers out.
