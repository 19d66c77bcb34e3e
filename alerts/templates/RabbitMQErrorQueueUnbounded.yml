- alert: RabbitMQErrorQueueUnbounded
  expr: |
    # last_over_time, so that a poll which cannot read the queue does not restart the wait.
    max without (<< replica >>) (
      last_over_time(poisonwatch_rabbitmq_error_queue_messages[2m]) > 0 and last_over_time(poisonwatch_rabbitmq_error_queue_unbounded[2m]) == 1
    )
  for: << threshold "unbounded-for" >>
  keep_firing_for: 3m
  annotations:
    description: >-
      Error queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }}
      has a depth of {{ humanize $value }}, and nothing stops it from filling the disk.
      poisonwatch explain prints the policy that bounds it.
