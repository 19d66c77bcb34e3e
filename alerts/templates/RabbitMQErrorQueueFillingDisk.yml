<<- $headroom := printf "min without (%s) (poisonwatch_rabbitmq_node_disk_free_bytes - poisonwatch_rabbitmq_node_disk_free_limit_bytes)" replica >>
<<- $queueBytes := printf "max without (%s, type, found_by) (poisonwatch_rabbitmq_error_queue_info * ignoring (type, found_by, broker_node) group_left () poisonwatch_rabbitmq_error_queue_estimated_bytes)" replica >>
# These two are for users' own graphs. The page reads the exporter's series, so that it fires without them.
- record: poisonwatch:rabbitmq_node_disk_headroom_bytes:min
  expr: |
    << $headroom >>

- record: poisonwatch:rabbitmq_error_queue_estimated_bytes:on_node
  expr: |
    << $queueBytes >>

- alert: RabbitMQErrorQueueFillingDisk
  expr: |
    min without (broker_node) (
      # Queues that explain a hundredth of the disk's fall: unsampled headers can hide most of their weight.
      0 * (
        100 * deriv(<< $queueBytes >>[15m:1m])
        > ignoring (vhost, queue) group_left () -deriv(<< $headroom >>[15m:1m])
      )
      + ignoring (vhost, queue) group_left ()
      clamp_min(<< $headroom >>, 0)
      / -(deriv(<< $headroom >>[15m:1m]) < 0)
      or
      # At the limit the broker blocks publishers, so nothing grows any more.
      0 * (<< $queueBytes >> > 10e6)
      and ignoring (vhost, queue) << $headroom >> <= 0
    ) < << seconds "disk-horizon" >>
    # The last slope of a deleted queue does not count.
    and ignoring (broker_node) << $queueBytes >>
  for: 15m
  keep_firing_for: 5m
  annotations:
    description: >-
      Error queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }} is filling its node's disk,
      which {{ if gt $value 0.0 }}reaches its limit in about {{ humanizeDuration $value }}{{ else }}has reached its limit{{ end }}.
      At the limit the cluster blocks every publisher. poisonwatch explain prints the policy that bounds the queue.
