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
      - {series: 'poisonwatch_kafka_topic_lag_records{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders"}', values: 0+200x70}
    alert_rule_test:
      - eval_time: 1h
        alertname: KafkaConsumerFallingBehind
        exp_alerts:
          - exp_labels: {broker_cluster: "kafka:9092", consumergroup: billing, topic: orders, severity: warning}
            exp_annotations:
              summary: A Kafka consumer group falls further and further behind.
              description: >-
                Group "billing" on kafka:9092 reads topic "orders" more slowly than it is written: its lag grew by 3k records
                in the last 15 minutes.
              command: kafka-consumer-groups.sh --bootstrap-server kafka:9092 --describe --group='billing'
              finding_url: http://localhost:10073/findings/KafkaConsumerFallingBehind?broker_cluster=kafka%3A9092&consumergroup=billing&topic=orders
              runbook_url: http://localhost:10073/runbooks/KafkaConsumerFallingBehind

  - name: a group on the Streams protocol gets the tool that can describe it
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_topic_lag_records{broker_cluster="kafka:9092", instance="a", consumergroup="shop-streams", topic="orders"}', values: 0+200x70}
      - {series: 'poisonwatch_kafka_group_info{broker_cluster="kafka:9092", instance="a", consumergroup="shop-streams", type="streams"}', values: 1x70}
    alert_rule_test:
      - eval_time: 1h
        alertname: KafkaConsumerFallingBehind
        exp_alerts:
          - exp_labels: {broker_cluster: "kafka:9092", consumergroup: shop-streams, topic: orders, severity: warning}
            exp_annotations:
              summary: A Kafka consumer group falls further and further behind.
              description: >-
                Group "shop-streams" on kafka:9092 reads topic "orders" more slowly than it is written: its lag grew by 3k records
                in the last 15 minutes.
              command: kafka-streams-groups.sh --bootstrap-server kafka:9092 --describe --group='shop-streams'
              finding_url: http://localhost:10073/findings/KafkaConsumerFallingBehind?broker_cluster=kafka%3A9092&consumergroup=shop-streams&topic=orders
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

  - name: a loss to retention is a ticket for an hour, across a restart
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_retention_loss_timestamp_seconds{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders"}', values: _x5 300x5 stale}
    alert_rule_test:
      - {eval_time: 4m, alertname: KafkaRecordsLostToRetention}
      - eval_time: 1h4m
        alertname: KafkaRecordsLostToRetention
        exp_alerts:
          - exp_labels: {broker_cluster: "kafka:9092", consumergroup: billing, topic: orders, severity: warning}
            exp_annotations:
              summary: Kafka removed records before a consumer group read them.
              description: >-
                Records of topic "orders" on kafka:9092 were removed before group "billing" read them, last at 1970-01-01
                00:05 UTC.
              command: poisonwatch explain --kafka.broker=kafka:9092 --group='billing' --topic='orders'
              finding_url: http://localhost:10073/findings/KafkaRecordsLostToRetention?broker_cluster=kafka%3A9092&consumergroup=billing&topic=orders
              runbook_url: http://localhost:10073/runbooks/KafkaRecordsLostToRetention
      - {eval_time: 1h5m, alertname: KafkaRecordsLostToRetention}

  - name: an old loss of an idle group is no ticket
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_retention_lost_records{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5000x20}
    promql_expr_test:
      - eval_time: 20m
        expr: count(count_over_time(ALERTS{alertstate="firing"}[20m]))

  - name: a transaction hangs after 20 minutes
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_open_transaction_since_timestamp_seconds{broker_cluster="kafka:9092", instance="a", topic="orders", partition="0"}', values: _ 60x29 stale}
    alert_rule_test:
      - {eval_time: 20m, alertname: KafkaTransactionHanging}
      - eval_time: 21m
        alertname: KafkaTransactionHanging
        exp_alerts:
          - exp_labels: {broker_cluster: "kafka:9092", topic: orders, partition: "0", severity: warning}
            exp_annotations:
              summary: An open Kafka transaction holds records back from consumers.
              description: >-
                A transaction has been open on topic "orders", partition 0 of kafka:9092 for 20m 0s. No read_committed
                consumer can pass it. The producer is at fault.
              command: poisonwatch explain --kafka.broker=kafka:9092 --topic='orders' --partition=0
              finding_url: http://localhost:10073/findings/KafkaTransactionHanging?broker_cluster=kafka%3A9092&topic=orders&partition=0
              runbook_url: http://localhost:10073/runbooks/KafkaTransactionHanging
      - {eval_time: 34m, alertname: KafkaTransactionHanging}

  - name: one long transaction after another does not hang
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_open_transaction_since_timestamp_seconds{broker_cluster="kafka:9092", instance="a", topic="orders", partition="0"}', values: 0x9 600x9 1200x9 1800x9}
    promql_expr_test:
      - eval_time: 40m
        expr: count(count_over_time(ALERTS{alertstate="firing"}[40m]))
