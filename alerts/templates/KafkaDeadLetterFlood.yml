<< template "flood.tmpl" . >>
  keep_firing_for: 5m
  annotations:
    description: >-
      Dead-letter topic {{ printf "%q" $labels.topic }} on {{ $labels.broker_cluster }} received {{ printf "%.0f" $value }} records in a minute
      {{- with printf "poisonwatch_kafka_dead_letter_source_info{broker_cluster=%q,topic=%q}" $labels.broker_cluster $labels.topic | query }}, from {{ sortByLabel "source_topic" . | first | label "source_topic" | printf "%q" }}{{ end }}.
      Look for a new release of the producer; poisonwatch explain shows why they fail.
