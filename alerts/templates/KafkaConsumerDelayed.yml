- alert: KafkaConsumerDelayed
  expr: |
    max without (<< replica >>) (poisonwatch_kafka_topic_lag_seconds > 0) >= << seconds "consumer-delay" >>
    # Idle groups, mirrors, retries that are not due, and groups that another alert covers.
    unless ignoring (reason, << replica >>) poisonwatch_kafka_topic_lag_excused_info
  # Long enough for a restarted exporter to find a stall again.
  for: 3m
  keep_firing_for: 3m
  annotations:
    description: >-
      Group {{ printf "%q" $labels.consumergroup }} on {{ $labels.broker_cluster }} is about {{ humanizeDuration $value }} behind on topic {{ printf "%q" $labels.topic }}
      {{- with printf "poisonwatch_kafka_topic_lag_records{broker_cluster=%q,consumergroup=%q,topic=%q}" $labels.broker_cluster $labels.consumergroup $labels.topic | query }},
      with {{ first . | value | printf "%.0f" }} records waiting{{ end }}.
      It reads too slowly or too seldom; no record is known to be at fault.
