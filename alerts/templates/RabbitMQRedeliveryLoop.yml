- record: poisonwatch:rabbitmq_redelivery_loop:held
  expr: |
    max without (<< replica >>) (poisonwatch_rabbitmq_redelivery_loop) == 1
    or on (<< same >>)
    << whileUnreachable "poisonwatch:rabbitmq_redelivery_loop:held" >>
    or on (<< same >>)
    (
      poisonwatch:rabbitmq_redelivery_loop:held
      and on (job, broker_cluster) poisonwatch_source_complete{system="rabbitmq"} == 0
      << template "unread" "poisonwatch_rabbitmq_redelivery_loop" >>
    )

- alert: RabbitMQRedeliveryLoop
  expr: |
    poisonwatch:rabbitmq_redelivery_loop:held
    or on (<< same >>)
    max without (<< replica >>) (poisonwatch_rabbitmq_redelivery_loop) == 1
  for: << threshold "loop-for" >>
  keep_firing_for: 5m
  annotations:
    description: >-
      Queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }}
      has a likely loop, or many messages failing
      {{- with printf "min(min_over_time(poisonwatch_rabbitmq_redelivery_loop_since_timestamp_seconds{broker_cluster=%q,vhost=%q,queue=%q}[5m]))" $labels.broker_cluster $labels.vhost $labels.queue | query }}, since {{ (first . | value | toTime).Format "2006-01-02 15:04 MST" }}{{ end }}
      << template "depth" "poisonwatch_rabbitmq_failing_queue_messages" >>.
      Read its consumer's log; poisonwatch explain shows where a rejected message would go.
