expr: |
  clamp_max(
    (max without (<< replica >>) (rate(poisonwatch_kafka_dead_letters_total[10m])) >= 1 / 60)
    /
    sum without (source_topic) (
      max without (<< replica >>) (poisonwatch_kafka_dead_letter_source_info)
      * ignoring (topic) group_left ()
      label_replace(max without (<< replica >>) (rate(poisonwatch_kafka_source_records_total[10m])), "source_topic", "$1", "topic", "(.*)")
    ),
  1) >= << threshold >>
  # A page says it all, and the rate still holds its dead letters for a while after.
  unless on (job, broker_cluster, topic) max_over_time(poisonwatch_finding_info{finding=~"KafkaDeadLetterFlood|KafkaAllRecordsFailing"}[5m])
keep_firing_for: 3m
annotations:
  description: >-
    Dead-letter topic {{ printf "%q" $labels.topic }} on {{ $labels.broker_cluster }} receives {{ printf "%.2f" $value | humanizePercentage }}
    of the traffic of the topics that feed it.
