- record: poisonwatch:kafka_all_records_failing:held
  expr: |
    min without (source_topic, consumergroup, << replica >>) (poisonwatch_kafka_all_records_failing_since_timestamp_seconds)
    or
    << whileUnreachable "poisonwatch:kafka_all_records_failing:held" >>

- alert: KafkaAllRecordsFailing
  expr: |
    time() - (
      poisonwatch:kafka_all_records_failing:held
      # The exporter's own series page too, in case nothing is recorded.
      or on (<< same >>)
      min without (source_topic, consumergroup, << replica >>) (poisonwatch_kafka_all_records_failing_since_timestamp_seconds)
    )
  # A restarted exporter needs stall-after and five dead letters to be sure again.
  keep_firing_for: 5m
  annotations:
    description: >-
      {{ with printf "poisonwatch_kafka_all_records_failing_since_timestamp_seconds{broker_cluster=%q,topic=%q}" $labels.broker_cluster $labels.topic | query }}
      {{- with sortByLabel "source_topic" . | first }}
      {{- with label "consumergroup" . }}Group {{ printf "%q" . }}{{ else }}A consumer{{ end }} of topic {{ label "source_topic" . | printf "%q" }}
      {{- end }}{{ else }}A consumer{{ end }} on {{ $labels.broker_cluster }} has sent nearly all that it reads
      to dead-letter topic {{ printf "%q" $labels.topic }} for {{ humanizeDuration $value }}.
      << template "kafka_dead_letter_cause.tmpl" . >>
