- alert: KafkaRecordsLostToRetention
  expr: |
    max without (<< replica >>) (max_over_time(poisonwatch_kafka_retention_loss_timestamp_seconds[1h])) > time() - 3600
  annotations:
    description: >-
      Records of topic {{ printf "%q" $labels.topic }} on {{ $labels.broker_cluster }} were removed before
      group {{ printf "%q" $labels.consumergroup }} read them, last at {{ (toTime $value).Format "2006-01-02 15:04 MST" }}.
