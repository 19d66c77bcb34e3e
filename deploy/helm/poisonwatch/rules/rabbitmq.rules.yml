groups:
  # A comment such as "# --flag" marks a value that `poisonwatch rules --flag` changes.
  - name: poisonwatch-rabbitmq-failures
    interval: 15s
    rules:
      # A queue that could not be read returns with its old count, however long it was away.
      - record: poisonwatch:rabbitmq_dead_letters:unread
        expr: |
          (last_over_time(poisonwatch_rabbitmq_dead_letters_total[5m]) or poisonwatch:rabbitmq_dead_letters:unread)
          unless poisonwatch_rabbitmq_dead_letters_total
          and ignoring (vhost, queue, system) last_over_time(poisonwatch_source_complete{system="rabbitmq"}[1h]) == 0

      # Counted by subtraction, because increase() extrapolates: it reads a burst of 600 as 1,200.
      - record: poisonwatch:rabbitmq_dead_letters:per_minute
        expr: |
          max without (instance, pod) (
            # The growth since a minute ago, or the whole count after a restart, spread over any gap in the scrapes.
            (
              poisonwatch_rabbitmq_dead_letters_total - last_over_time(poisonwatch_rabbitmq_dead_letters_total[1h] offset 1m) >= 0
              or poisonwatch_rabbitmq_dead_letters_total and last_over_time(poisonwatch_rabbitmq_dead_letters_total[1h] offset 1m)
            ) * 60 / clamp_min(round(
              timestamp(poisonwatch_rabbitmq_dead_letters_total)
              - (timestamp(poisonwatch_rabbitmq_dead_letters_total offset 1m) or max_over_time(timestamp(poisonwatch_rabbitmq_dead_letters_total)[10m:15s] offset 1m)),
            5), 60)
            or
            # The whole count of a new queue, unless it is only new because it or its exporter was out of sight.
            (
              poisonwatch_rabbitmq_dead_letters_total
              unless last_over_time(poisonwatch_rabbitmq_dead_letters_total[1h] offset 1m)
              unless last_over_time(poisonwatch:rabbitmq_dead_letters:unread[5m])
              unless count_over_time(poisonwatch_rabbitmq_dead_letters_total[2m])
                >= ignoring (vhost, queue, system) group_left () sum_over_time(poisonwatch_source_up{system="rabbitmq"}[2m])
            )
            or
            poisonwatch_rabbitmq_dead_letters_total - min_over_time(poisonwatch_rabbitmq_dead_letters_total[1m])
          )

      # A flood stands while no exporter reaches the cluster, if one has tried in the last two hours.
      - record: poisonwatch:rabbitmq_dead_letter_flood:held
        expr: |
          poisonwatch:rabbitmq_dead_letters:per_minute >= 1000 # --flood-per-minute
          or
          poisonwatch:rabbitmq_dead_letter_flood:held
          unless ignoring (vhost, queue, system, instance, pod) poisonwatch_source_up{system="rabbitmq"} == 1
          and ignoring (vhost, queue, system, instance, pod) last_over_time(poisonwatch_source_up{system="rabbitmq"}[2h])

      - alert: RabbitMQDeadLetterFlood
        expr: |
          poisonwatch:rabbitmq_dead_letter_flood:held
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: Messages are flooding into a RabbitMQ error queue.
          description: >-
            Error queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }}
            received {{ printf "%.0f" $value }} messages in a minute.
            Look for a new release or a failed dependency; poisonwatch explain shows which queues feed it.
          command: &explain_queue >-
            poisonwatch explain
            --rabbitmq.url={{ if match `^[\w.-]+:\d+$` $labels.broker_cluster }}http{{ if match `:(443|15671)$` $labels.broker_cluster }}s{{ end }}://{{ $labels.broker_cluster }}{{ else }}URL{{ end }}
            --vhost='{{ reReplaceAll `'` `'\''` $labels.vhost }}'
            --queue='{{ reReplaceAll `'` `'\''` $labels.queue }}'
          runbook_url: http://localhost:10073/runbooks/RabbitMQDeadLetterFlood

      # A loop is held in the same way.
      - record: poisonwatch:rabbitmq_redelivery_loop:held
        expr: |
          max without (instance, pod) (poisonwatch_rabbitmq_redelivery_loop) == 1
          or
          poisonwatch:rabbitmq_redelivery_loop:held
          unless ignoring (vhost, queue, system, instance, pod) poisonwatch_source_up{system="rabbitmq"} == 1
          and ignoring (vhost, queue, system, instance, pod) last_over_time(poisonwatch_source_up{system="rabbitmq"}[2h])

      - alert: RabbitMQRedeliveryLoop
        expr: |
          poisonwatch:rabbitmq_redelivery_loop:held
        for: 1m # --loop-for
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: RabbitMQ messages are delivered again and again without being settled.
          description: >-
            Queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }}
            has a likely loop, or many messages failing
            {{- with printf "min(min_over_time(poisonwatch_rabbitmq_redelivery_loop_since_timestamp_seconds{broker_cluster=%q,vhost=%q,queue=%q}[5m]))" $labels.broker_cluster $labels.vhost $labels.queue | query }}, since {{ (first . | value | toTime).Format "2006-01-02 15:04 MST" }}{{ end }}.
            Read its consumer's log; poisonwatch explain shows where a rejected message would go.
          command: *explain_queue
          runbook_url: http://localhost:10073/runbooks/RabbitMQRedeliveryLoop

  - name: poisonwatch-rabbitmq-error-queues
    interval: 1m
    rules:
      - alert: RabbitMQErrorQueueUnbounded
        expr: |
          max without (instance, pod) (poisonwatch_rabbitmq_error_queue_messages > 0 and poisonwatch_rabbitmq_error_queue_unbounded == 1)
        for: 10m # --unbounded-for
        keep_firing_for: 3m
        labels:
          severity: warning
        annotations:
          summary: A RabbitMQ error queue holds messages and has no limit.
          description: >-
            Error queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }}
            has a depth of {{ humanize $value }}, and nothing stops it from filling the disk.
            poisonwatch explain prints the policy that bounds it.
          command: *explain_queue
          runbook_url: http://localhost:10073/runbooks/RabbitMQErrorQueueUnbounded

      - alert: RabbitMQErrorQueueGrowing
        expr: |
          max without (instance, pod) (poisonwatch_rabbitmq_error_queue_messages)
          - max without (instance, pod) (poisonwatch_rabbitmq_error_queue_messages offset 10m)
          >= 10 # --queue-growth
        for: 15m
        keep_firing_for: 3m
        labels:
          severity: warning
        annotations:
          summary: A RabbitMQ error queue keeps growing.
          description: >-
            Error queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }}
            keeps growing, by {{ humanize $value }} messages in the last 10 minutes.
          command: *explain_queue
          runbook_url: http://localhost:10073/runbooks/RabbitMQErrorQueueGrowing

      - alert: RabbitMQErrorQueueHeavyMessages
        expr: |
          max without (instance, pod, part) (
            poisonwatch_rabbitmq_error_queue_bytes_per_message{part=~"headers|all"} >= 1024 # --heavy-header-bytes
            or
            poisonwatch_rabbitmq_error_queue_bytes_per_message{part="body"} >= 16384 # --heavy-body-bytes
          )
        for: 10m
        keep_firing_for: 3m
        labels:
          severity: info
        annotations:
          summary: The messages in a RabbitMQ error queue are heavy, likely with stack traces.
          description: >-
            Messages in error queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }}
            weigh at least {{ humanize1024 $value }}B each. The broker's byte figures and byte limits may leave headers out.
          command: *explain_queue
          runbook_url: http://localhost:10073/runbooks/RabbitMQErrorQueueHeavyMessages

      - alert: RabbitMQErrorQueueFull
        expr: |
          max without (instance, pod) (poisonwatch_rabbitmq_error_queue_messages and poisonwatch_rabbitmq_error_queue_full == 1)
        for: 5m
        keep_firing_for: 3m
        labels:
          severity: warning
        annotations:
          summary: A RabbitMQ error queue is full, and drops a message for each that arrives.
          description: >-
            Error queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }}
            is at its limit, with a depth of {{ humanize $value }}. Each new failure now loses a message.
          command: *explain_queue
          runbook_url: http://localhost:10073/runbooks/RabbitMQErrorQueueFull

      - record: poisonwatch:rabbitmq_node_disk_headroom_bytes:min
        expr: |
          min without (instance, pod) (poisonwatch_rabbitmq_node_disk_free_bytes - poisonwatch_rabbitmq_node_disk_free_limit_bytes)

      - record: poisonwatch:rabbitmq_error_queue_estimated_bytes:on_node
        expr: |
          max without (instance, pod, type, found_by) (
            poisonwatch_rabbitmq_error_queue_info
            * ignoring (type, found_by, broker_node) group_left () poisonwatch_rabbitmq_error_queue_estimated_bytes
          )

      - alert: RabbitMQErrorQueueFillingDisk
        expr: |
          min without (broker_node) (
            # Queues that explain a hundredth of the disk's fall: unsampled headers can hide most of their weight.
            0 * (
              100 * deriv(poisonwatch:rabbitmq_error_queue_estimated_bytes:on_node[15m])
              > ignoring (vhost, queue) group_left () -deriv(poisonwatch:rabbitmq_node_disk_headroom_bytes:min[15m])
            )
            + ignoring (vhost, queue) group_left ()
            clamp_min(poisonwatch:rabbitmq_node_disk_headroom_bytes:min, 0) / -(deriv(poisonwatch:rabbitmq_node_disk_headroom_bytes:min[15m]) < 0)
            or
            # At the limit the broker blocks publishers, so nothing grows any more.
            0 * (poisonwatch:rabbitmq_error_queue_estimated_bytes:on_node > 10e6)
            and ignoring (vhost, queue) poisonwatch:rabbitmq_node_disk_headroom_bytes:min <= 0
          ) < 14400 # --disk-horizon
          # The last slope of a deleted queue does not count.
          and ignoring (broker_node) poisonwatch:rabbitmq_error_queue_estimated_bytes:on_node
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: A RabbitMQ error queue is filling the broker's disk.
          description: >-
            Error queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }} is filling its node's disk,
            which {{ if gt $value 0.0 }}reaches its limit in about {{ humanizeDuration $value }}{{ else }}has reached its limit{{ end }}.
            At the limit the cluster blocks every publisher. poisonwatch explain prints the policy that bounds the queue.
          command: *explain_queue
          runbook_url: http://localhost:10073/runbooks/RabbitMQErrorQueueFillingDisk

      - alert: RabbitMQDeadLetterLossRisk
        expr: |
          max without (instance, pod) (poisonwatch_rabbitmq_dead_letter_loss_risk{reason!="delivery_limit_without_exchange"}) == 1
          or
          # From 4.0 this is every quorum queue's default, so it counts only where messages do come back.
          max without (instance, pod) (poisonwatch_rabbitmq_dead_letter_loss_risk) == 1
          and ignoring (reason, instance, pod) (
            max_over_time(poisonwatch_rabbitmq_redeliveries_total[1h]) > 0 or max_over_time(poisonwatch_rabbitmq_redelivery_loop[1h]) == 1
          )
        for: 10m
        keep_firing_for: 3m
        labels:
          severity: warning
        annotations:
          summary: A RabbitMQ queue's dead letters would vanish.
          description: >-
            Queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }} loses the messages that fail:
            {{ if eq $labels.reason "missing_exchange" }}its dead-letter exchange does not exist
            {{- else if eq $labels.reason "no_route" }}its dead-letter exchange routes them to no queue
            {{- else }}it has had redeliveries, and has a delivery limit but no dead-letter exchange{{ end }}.
          command: *explain_queue
          runbook_url: http://localhost:10073/runbooks/RabbitMQDeadLetterLossRisk
