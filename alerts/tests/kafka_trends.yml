rule_files: [../kafka.rules.yml]
evaluation_interval: 1m
tests:
  - name: lag that keeps rising is a ticket, across a new pod
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_topic_lag_records{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders"}', values: 0x29 1000+1000x29 stale}
      - {series: 'poisonwatch_kafka_topic_lag_records{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders"}', values: _x60 31000+1000x30}
    alert_rule_test:
      - {eval_time: 1h13m, alertname: KafkaConsumerFallingBehind}
    promql_expr_test:
      - eval_time: 1h16m
        expr: count(ALERTS{alertname="KafkaConsumerFallingBehind", alertstate="firing"})
        exp_samples: [{labels: '{}', value: 1}]

  - name: the text gives the growth
    interval: 1m
    input_series:
      - {series: 'poisonwatch_source_info{broker_cluster="kafka:9092", system="kafka", program="poisonwatch", flags="--kafka.broker=kafka:9092"}', values: 1x70}
      - {series: 'poisonwatch_kafka_topic_lag_records{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders"}', values: 0+200x70}
    alert_rule_test:
      - eval_time: 1h
        alertname: KafkaConsumerFallingBehind
        exp_alerts:
          - exp_labels: {broker_cluster: "kafka:9092", consumergroup: billing, topic: orders, severity: warning}
            exp_annotations:
              summary: A Kafka consumer group falls further and further behind.
              description: >-
                Group "billing" on kafka:9092 reads topic "orders" more slowly than it is written: its lag grew by 3,000 records
                in the last 15 minutes.
              command: poisonwatch explain --kafka.broker=kafka:9092 --group='billing' --topic='orders'
              finding_url: http://localhost:10073/findings/KafkaConsumerFallingBehind?broker_cluster=kafka%3A9092&consumergroup=billing&topic=orders
              runbook_url: http://localhost:10073/runbooks/KafkaConsumerFallingBehind

  - name: a burst that drains is not falling behind
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_topic_lag_records{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders"}', values: 0x29 900000-15000x59 0x10}
    promql_expr_test:
      - eval_time: 100m
        expr: count(count_over_time(ALERTS{alertstate="firing"}[100m]))

  - name: a large, steady lag is not falling behind
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_topic_lag_records{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders"}', values: 5000000x90}
    promql_expr_test:
      - eval_time: 90m
        expr: count(count_over_time(ALERTS{alertstate="firing"}[90m]))

  - name: of the groups whose lag rises on an untidy estate, only the slow one is falling behind
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_topic_lag_records{broker_cluster="kafka:9092", instance="a", consumergroup="slow", topic="orders"}', values: 0+1000x50}
      - {series: 'poisonwatch_kafka_committed_offset{broker_cluster="kafka:9092", instance="a", consumergroup="slow", topic="orders", partition="0"}', values: 0+500x50}
      - {series: 'poisonwatch_kafka_committed_offset{broker_cluster="kafka:9092", instance="a", consumergroup="slow", topic="orders", partition="1"}', values: 7x50}
      - {series: 'poisonwatch_kafka_topic_lag_records{broker_cluster="kafka:9092", instance="a", consumergroup="slow", topic="given-up"}', values: 0+1000x50}
      - {series: 'poisonwatch_kafka_topic_abandoned{broker_cluster="kafka:9092", instance="a", consumergroup="slow", topic="given-up"}', values: 1x50}
      - {series: 'poisonwatch_kafka_topic_lag_records{broker_cluster="kafka:9092", instance="a", consumergroup="stuck", topic="orders"}', values: 0+1000x50}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="stuck", topic="orders", partition="0"}', values: _ 5x49}
      - {series: 'poisonwatch_kafka_committed_offset{broker_cluster="kafka:9092", instance="a", consumergroup="stuck", topic="orders", partition="1"}', values: 0+500x50}
      - {series: 'poisonwatch_kafka_topic_lag_records{broker_cluster="kafka:9092", instance="a", consumergroup="idle", topic="orders"}', values: 0+1000x50}
      - {series: 'poisonwatch_kafka_group_idle{broker_cluster="kafka:9092", instance="a", consumergroup="idle"}', values: 1x50}
      - {series: 'poisonwatch_kafka_topic_lag_records{broker_cluster="kafka:9092", instance="a", consumergroup="past-retention", topic="orders"}', values: 0+1000x50}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="past-retention", topic="orders", partition="0"}', values: 100+100x50}
      - {series: 'poisonwatch_kafka_committed_offset{broker_cluster="kafka:9092", instance="a", consumergroup="past-retention", topic="orders", partition="0"}', values: 5x50}
      - {series: 'poisonwatch_kafka_topic_lag_records{broker_cluster="kafka:9092", instance="a", consumergroup="tolerated", topic="orders"}', values: 0+1000x50}
      - {series: 'poisonwatch_kafka_committed_offset{broker_cluster="kafka:9092", instance="a", consumergroup="tolerated", topic="orders", partition="0"}', values: 5x50}
      - {series: 'poisonwatch_kafka_topic_lag_records{broker_cluster="kafka:9092", instance="a", consumergroup="read-committed", topic="held"}', values: 0+1000x50}
      - {series: 'poisonwatch_kafka_open_transaction_since_timestamp_seconds{broker_cluster="kafka:9092", instance="a", topic="held", partition="0"}', values: 0x50}
      - {series: 'poisonwatch_kafka_open_transaction_since_timestamp_seconds{broker_cluster="kafka:9092", instance="a", topic="orders", partition="0"}', values: 0+60x50}
    promql_expr_test:
      - eval_time: 50m
        expr: count by (consumergroup, topic) (count_over_time(ALERTS{alertname="KafkaConsumerFallingBehind", alertstate="firing"}[1h]))
        exp_samples: [{labels: '{consumergroup="slow", topic="orders"}', value: 1}]

  - name: a tenth of the traffic dies, as seen by two exporters
    interval: 1m
    input_series:
      - {series: 'poisonwatch_source_info{broker_cluster="kafka:9092", system="kafka", program="poisonwatch", flags="--kafka.broker=kafka:9092"}', values: 1x70}
      - {series: 'poisonwatch_kafka_dead_letters_total{broker_cluster="kafka:9092", instance="a", topic="orders.DLT"}', values: 0x5 12+12x40}
      - {series: 'poisonwatch_kafka_dead_letters_total{broker_cluster="kafka:9092", instance="b", topic="orders.DLT"}', values: 0x5 12+12x40}
      - {series: 'poisonwatch_kafka_dead_letter_source_info{broker_cluster="kafka:9092", instance="a", topic="orders.DLT", source_topic="orders"}', values: 1x40}
      - {series: 'poisonwatch_kafka_source_records_total{broker_cluster="kafka:9092", instance="a", topic="orders"}', values: 0x5 120+120x40}
    alert_rule_test:
      - {eval_time: 20m30s, alertname: KafkaDeadLetterShareHigh}
      - eval_time: 21m
        alertname: KafkaDeadLetterShareHigh
        exp_alerts:
          - exp_labels: {broker_cluster: "kafka:9092", topic: orders.DLT, severity: warning}
            exp_annotations:
              summary: A large share of a Kafka topic's records become dead letters.
              description: >-
                Dead-letter topic "orders.DLT" on kafka:9092 receives 10% of the traffic of the topics that feed it.
              command: poisonwatch explain --kafka.broker=kafka:9092 --topic='orders.DLT'
              finding_url: http://localhost:10073/findings/KafkaDeadLetterShareHigh?broker_cluster=kafka%3A9092&topic=orders.DLT
              runbook_url: http://localhost:10073/runbooks/KafkaDeadLetterShareHigh

  - name: dead letters arrive while their source is idle
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_dead_letters_total{broker_cluster="kafka:9092", instance="a", topic="orders.DLT"}', values: 0+12x40}
      - {series: 'poisonwatch_kafka_dead_letter_source_info{broker_cluster="kafka:9092", instance="a", topic="orders.DLT", source_topic="orders"}', values: 1x40}
      - {series: 'poisonwatch_kafka_source_records_total{broker_cluster="kafka:9092", instance="a", topic="orders"}', values: 500x40}
    promql_expr_test:
      - eval_time: 30m
        expr: count(ALERTS{alertname="KafkaDeadLetterShareHigh", alertstate="firing"})
        exp_samples: [{labels: '{}', value: 1}]

  - name: a small share is no ticket
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_dead_letters_total{broker_cluster="kafka:9092", instance="a", topic="orders.DLT"}', values: 0+40x40}
      - {series: 'poisonwatch_kafka_dead_letter_source_info{broker_cluster="kafka:9092", instance="a", topic="orders.DLT", source_topic="orders"}', values: 1x40}
      - {series: 'poisonwatch_kafka_source_records_total{broker_cluster="kafka:9092", instance="a", topic="orders"}', values: 0+1000x40}
    promql_expr_test:
      - eval_time: 40m
        expr: count(count_over_time(ALERTS{alertname="KafkaDeadLetterShareHigh"}[40m]))

  - name: a large share of almost nothing is no ticket
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_dead_letters_total{broker_cluster="kafka:9092", instance="a", topic="orders.DLT"}', values: 0x9 1x9 2x9 3x9}
      - {series: 'poisonwatch_kafka_dead_letter_source_info{broker_cluster="kafka:9092", instance="a", topic="orders.DLT", source_topic="orders"}', values: 1x40}
      - {series: 'poisonwatch_kafka_source_records_total{broker_cluster="kafka:9092", instance="a", topic="orders"}', values: 0x9 2x9 4x9 6x9}
    promql_expr_test:
      - eval_time: 40m
        expr: count(count_over_time(ALERTS{alertname="KafkaDeadLetterShareHigh"}[40m]))

  - name: a flood that has paged and ended opens no ticket, though the rate still holds it
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_dead_letters_total{broker_cluster="kafka:9092", topic="orders.DLT"}', values: 0+2000x8 16000x30}
      - {series: 'poisonwatch_kafka_dead_letter_source_info{broker_cluster="kafka:9092", topic="orders.DLT", source_topic="orders"}', values: 1x40}
      - {series: 'poisonwatch_kafka_source_records_total{broker_cluster="kafka:9092", topic="orders"}', values: 0+2000x40}
      - {series: 'poisonwatch_finding_info{broker_cluster="kafka:9092", topic="orders.DLT", finding="KafkaDeadLetterFlood"}', values: _ 2000x12 stale}
    promql_expr_test:
      - eval_time: 35m
        expr: count(count_over_time(ALERTS{alertname="KafkaDeadLetterShareHigh", alertstate="firing"}[40m]))
