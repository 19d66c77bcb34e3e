# Remembered as a stall's page is, so that a new exporter does not start the long wait afresh.
- record: poisonwatch:rabbitmq_consumer_stopped:held
  expr: |
    max without (cause, << replica >>) (poisonwatch_rabbitmq_stall_info{cause=~"<< causes >>"})
    or on (<< same >>)
    (
      last_over_time(poisonwatch:rabbitmq_consumer_stopped:held[5m])
      and on (<< same >>) poisonwatch_rabbitmq_queue_waiting_messages
      unless on (<< same >>) poisonwatch_rabbitmq_stall_info
    )
    or on (<< same >>)
    (
      poisonwatch:rabbitmq_consumer_stopped:held
      << template "unread" "poisonwatch_rabbitmq_queue_stalled" >>
    )

- alert: RabbitMQConsumerStopped
  expr: |
    poisonwatch:rabbitmq_consumer_stopped:held unless on (<< same >>) poisonwatch:rabbitmq_queue_stalled:paged
  for: << threshold "stopped-for" >>
  annotations:
    description: >-
      << template "queue" >> has lost its consumer. Messages have waited
      << template "waiting" >>
      If nobody stopped the consumer, read the end of its log.
