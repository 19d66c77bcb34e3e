- alert: RabbitMQErrorQueueUnbounded
  expr: |
    max without (<< replica >>) (poisonwatch_rabbitmq_error_queue_messages > 0 and poisonwatch_rabbitmq_error_queue_unbounded == 1)
  for: << threshold "unbounded-for" >>
  keep_firing_for: 3m
  annotations:
    description: >-
      Error queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }}
      has a depth of {{ humanize $value }}, and nothing stops it from filling the disk.
      poisonwatch explain prints the policy that bounds it.
