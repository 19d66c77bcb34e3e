- alert: KafkaConsumerStopped
  expr: |
    poisonwatch:kafka_stall_offset:held unless poisonwatch:kafka_stall_offset:paged
    unless on (<< same >>) poisonwatch_kafka_stall_info{cause="slow"}
  for: << threshold "stopped-for" >>
  annotations:
    description: >-
      {{ $at := printf "{broker_cluster=%q,consumergroup=%q,topic=%q,partition=%q}" $labels.broker_cluster $labels.consumergroup $labels.topic $labels.partition -}}
      Group {{ printf "%q" $labels.consumergroup }} on {{ $labels.broker_cluster }} has no consumer. Records wait at offset {{ printf "%.0f" $value }}
      of topic {{ printf "%q" $labels.topic }}, partition {{ $labels.partition }}
      {{- with print "poisonwatch:kafka_stall_since_timestamp_seconds:held" $at | query }}, since {{ (first . | value | toTime).Format "2006-01-02 15:04 MST" }}{{ end }}
      {{- with print "poisonwatch_kafka_lag_records" $at | query }}, with a lag of {{ first . | value | printf "%.0f" }}{{ end }}.
      Start the consumer, or delete the group if it is retired. If nobody stopped it, its last log lines say why it ended.
