# A new exporter needs up to eight times stall-after to find a stall again, and a blind one cannot find it at all.
# So Prometheus remembers the page until there is evidence that a message was settled.
- record: poisonwatch:rabbitmq_queue_stalled:paged
  expr: |
    max without (cause, << replica >>) (poisonwatch_rabbitmq_stall_info{cause=~"<< causes >>"})
    or on (<< same >>)
    # Messages still wait, whatever cause an exporter gives now.
    (last_over_time(poisonwatch:rabbitmq_queue_stalled:paged[5m]) and on (<< same >>) poisonwatch_rabbitmq_queue_waiting_messages)
    or on (<< same >>)
    # No exporter can tell whether they do.
    (
      poisonwatch:rabbitmq_queue_stalled:paged
      << template "unread" "poisonwatch_rabbitmq_queue_stalled" >>
    )

- alert: RabbitMQQueueStalled
  expr: |
    poisonwatch:rabbitmq_queue_stalled:paged
    # The exporter's own series page too, in case nothing is recorded.
    or on (<< same >>) max without (cause, << replica >>) (poisonwatch_rabbitmq_stall_info{cause=~"<< causes >>"})
  for: << threshold "stall-for" >>
  keep_firing_for: 1m
  annotations:
    description: >-
      << template "queue" >> has settled no message
      << template "waiting" >>
      {{ with << series "poisonwatch_rabbitmq_stall_info" >> }}{{ $cause := first . | label "cause" }}
      {{- if eq $cause "blocked" }}Its consumers hold messages and do not finish them: take a thread dump, and check what they call.
      {{ else if eq $cause "crash_loop" }}Its consumers keep taking messages and giving them back: read their log from before the last restart.
      {{ else if ne $cause "slow" }}It has no consumer: start one.
      {{ end }}{{ end -}}
      If one message is at fault, poisonwatch explain prints the commands that park it.
      {{- with printf "count(count by (vhost, queue) (poisonwatch:rabbitmq_queue_stalled:paged{broker_cluster=%q})) > 1" $labels.broker_cluster | query }}
      {{ first . | value }} queues are stuck on this cluster: look for a consumer or a dependency that they share.{{ end }}
