expr: |
  # The lowest lag of each quarter of an hour, so that bursts and batches do not count.
  min without (<< replica >>) (min_over_time(poisonwatch_kafka_topic_lag_records[15m]))
  - min without (<< replica >>) (min_over_time(poisonwatch_kafka_topic_lag_records[15m] offset 15m))
  >= << threshold >>
  # A partition that stands still is stalled or stopped.
  unless ignoring (partition) (
    max without (<< replica >>) (poisonwatch_kafka_waiting_offset)
    == max without (<< replica >>) (poisonwatch_kafka_waiting_offset offset 15m)
  )
  # Its waiting offset is absent within tolerated_lag, and moves once retention has passed the commit.
  unless (
    sum without (partition) (max without (<< replica >>) (poisonwatch_kafka_committed_offset))
    == sum without (partition) (max without (<< replica >>) (poisonwatch_kafka_committed_offset offset 15m))
  )
  # These need no per-partition series, which --kafka.detail or the series cap may have dropped.
  unless ignoring (<< replica >>) poisonwatch_kafka_topic_abandoned
  unless ignoring (topic, << replica >>) poisonwatch_kafka_group_idle
  unless ignoring (consumergroup, partition, << replica >>) time() - poisonwatch_kafka_open_transaction_since_timestamp_seconds > 900
keep_firing_for: 3m
annotations:
  description: >-
    Group {{ printf "%q" $labels.consumergroup }} on {{ $labels.broker_cluster }} reads topic {{ printf "%q" $labels.topic }}
    more slowly than it is written: its lag grew by {{ printf "%.0f" $value | reReplaceAll `(\d)(\d{3})\b` `$1,$2` | reReplaceAll `(\d)(\d{3})\b` `$1,$2` }} records in the last 15 minutes.
