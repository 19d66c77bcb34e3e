rule_files: [../kafka.rules.yml]
evaluation_interval: 30s
tests:
  - name: a consumer that fails on all records pages with its exception, through an outage and a restart
    interval: 1m
    input_series:
      - {series: 'poisonwatch_source_up{broker_cluster="kafka:9092", instance="a", system="kafka"}', values: 1x5 0x9 1x30}
      - series: 'poisonwatch_kafka_all_records_failing_since_timestamp_seconds{broker_cluster="kafka:9092", instance="a", topic="orders.DLT", source_topic="orders", consumergroup="billing"}'
        values: _x3 60x2 stale _x12 1020x2 stale
      - series: 'poisonwatch_kafka_dead_letter_surge_timestamp_seconds{broker_cluster="kafka:9092", instance="a", topic="orders.DLT", exception="java.net.SocketTimeoutException", blames="dependency"}'
        values: 45.5x5
    alert_rule_test:
      - {eval_time: 2m30s, alertname: KafkaAllRecordsFailing}
      - eval_time: 3m
        alertname: KafkaAllRecordsFailing
        exp_alerts:
          - exp_labels: {broker_cluster: "kafka:9092", topic: orders.DLT, severity: critical}
            exp_annotations:
              summary: A Kafka consumer dead-letters all that it reads.
              description: >-
                Group "billing" of topic "orders" on kafka:9092 has sent nearly all that it reads to dead-letter topic "orders.DLT" for 2m 0s.
                The commonest exception since 1970-01-01 00:00:45 UTC is java.net.SocketTimeoutException.
                Something that the consumer calls is failing, and the records are probably good: stop the consumer until it is back.
                poisonwatch explain sorts the dead letters by cause, and poisonwatch replay sends them back.
              command: poisonwatch explain --kafka.broker=kafka:9092 --topic='orders.DLT'
              finding_url: http://localhost:10073/findings/KafkaAllRecordsFailing?broker_cluster=kafka%3A9092&topic=orders.DLT
              runbook_url: http://localhost:10073/runbooks/KafkaAllRecordsFailing
      - {eval_time: 28m, alertname: KafkaAllRecordsFailing}
    promql_expr_test:
      - eval_time: 25m
        expr: max by (alertname) (ALERTS_FOR_STATE{alertname="KafkaAllRecordsFailing"})
        exp_samples: [{labels: '{alertname="KafkaAllRecordsFailing"}', value: 180}]

  - name: a lag of 30 minutes is a ticket, unless it is excused
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_topic_lag_seconds{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders"}', values: 1740+60x10}
      - {series: 'poisonwatch_kafka_topic_lag_records{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders"}', values: 1956x10}
      - {series: 'poisonwatch_kafka_topic_lag_seconds{broker_cluster="kafka:9092", instance="a", consumergroup="brisk", topic="orders"}', values: 1799x10}
      - {series: 'poisonwatch_kafka_topic_lag_seconds{broker_cluster="kafka:9092", instance="a", consumergroup="old", topic="orders"}', values: 200000x10}
      - {series: 'poisonwatch_kafka_topic_lag_excused_info{broker_cluster="kafka:9092", instance="a", consumergroup="old", topic="orders", reason="idle"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 3m30s, alertname: KafkaConsumerDelayed}
      - eval_time: 4m
        alertname: KafkaConsumerDelayed
        exp_alerts:
          - exp_labels: {broker_cluster: "kafka:9092", consumergroup: billing, topic: orders, severity: warning}
            exp_annotations:
              summary: Records wait long for a Kafka consumer group.
              description: >-
                Group "billing" on kafka:9092 is about 33m 0s behind on topic "orders", with 1956 records waiting.
                It reads too slowly or too seldom; no record is known to be at fault.
              command: poisonwatch explain --kafka.broker=kafka:9092 --group='billing' --topic='orders'
              finding_url: http://localhost:10073/findings/KafkaConsumerDelayed?broker_cluster=kafka%3A9092&consumergroup=billing&topic=orders
              runbook_url: http://localhost:10073/runbooks/KafkaConsumerDelayed
