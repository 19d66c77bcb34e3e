<< template "flood.tmpl" . >>
  keep_firing_for: 5m
  annotations:
    description: >-
      Dead-letter topic {{ printf "%q" $labels.topic }} on {{ $labels.broker_cluster }} received {{ printf "%.0f" $value }} records in a minute
      {{- with printf "poisonwatch_kafka_dead_letter_surge_timestamp_seconds{broker_cluster=%q,topic=%q,source_topic!=%q}" $labels.broker_cluster $labels.topic "" | query }}, from {{ first . | label "source_topic" | printf "%q" }}{{ end }}.
      << template "kafka_dead_letter_cause.tmpl" . >>
