rule_files: [../kafka.rules.yml]
evaluation_interval: 30s
tests:
  - name: a valid culprit is named on its sibling too, and a commit outside the log blames no record
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x5}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="down", verified="true"}', values: 1x5}
      - {series: 'poisonwatch_kafka_stall_culprit_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 8x5}
      - {series: 'poisonwatch_kafka_stall_culprit_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", confidence="strong", reason="new_codec"}', values: 1x5}
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="1"}', values: 70x5}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="1", cause="down", verified="true"}', values: 1x5}
      - {series: 'poisonwatch_kafka_stall_culprit_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="1"}', values: 71x5}
      - {series: 'poisonwatch_kafka_stall_culprit_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="1", confidence="weak", reason="size"}', values: 1x5}
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="audit", topic="orders", partition="0"}', values: 5000x5}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="audit", topic="orders", partition="0", cause="out_of_range", verified="true"}', values: 1x5}
      - {series: 'poisonwatch_kafka_lag_records{broker_cluster="kafka:9092", instance="a", consumergroup="audit", topic="orders", partition="0"}', values: 0x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: KafkaPartitionStalled
        exp_alerts:
          - exp_labels: {broker_cluster: "kafka:9092", consumergroup: billing, topic: orders, partition: "0", severity: critical}
            exp_annotations:
              summary: A Kafka consumer group is stuck, and will not go on by itself.
              description: >-
                Group "billing" on kafka:9092 is stuck at offset 5 of topic "orders", partition 0, since 1970-01-01 00:00 UTC.
                The culprit is the record at offset 8 (new_codec). It is valid but new to the consumer: mend the consumer. Its consumer is down.
                2 groups are stuck on this cluster: look for a topic or a dependency that they share.
              command: poisonwatch explain --kafka.broker=kafka:9092 --group='billing' --topic='orders' --partition=0
              finding_url: http://localhost:10073/findings/KafkaPartitionStalled?broker_cluster=kafka%3A9092&consumergroup=billing&topic=orders&partition=0
              runbook_url: http://localhost:10073/runbooks/KafkaPartitionStalled
          - exp_labels: {broker_cluster: "kafka:9092", consumergroup: billing, topic: orders, partition: "1", severity: critical}
            exp_annotations:
              summary: A Kafka consumer group is stuck, and will not go on by itself.
              description: >-
                Group "billing" on kafka:9092 is stuck at offset 70 of topic "orders", partition 1, since 1970-01-01 00:00 UTC.
                It may only be held up by the group's bad record at offset 8 of topic "orders", partition 0 (new_codec). Its consumer is down.
                2 groups are stuck on this cluster: look for a topic or a dependency that they share.
              command: poisonwatch explain --kafka.broker=kafka:9092 --group='billing' --topic='orders' --partition=1
              finding_url: http://localhost:10073/findings/KafkaPartitionStalled?broker_cluster=kafka%3A9092&consumergroup=billing&topic=orders&partition=1
              runbook_url: http://localhost:10073/runbooks/KafkaPartitionStalled
          - exp_labels: {broker_cluster: "kafka:9092", consumergroup: audit, topic: orders, partition: "0", severity: critical}
            exp_annotations:
              summary: A Kafka consumer group is stuck, and will not go on by itself.
              description: >-
                Group "audit" on kafka:9092 is stuck at offset 5000 of topic "orders", partition 0, since 1970-01-01 00:00 UTC.
                Its commit lies outside the log, and no record is at fault. Reset the commit, as the runbook says.
                No consumer is known to hold the partition.
                2 groups are stuck on this cluster: look for a topic or a dependency that they share.
              command: poisonwatch explain --kafka.broker=kafka:9092 --group='audit' --topic='orders' --partition=0
              finding_url: http://localhost:10073/findings/KafkaPartitionStalled?broker_cluster=kafka%3A9092&consumergroup=audit&topic=orders&partition=0
              runbook_url: http://localhost:10073/runbooks/KafkaPartitionStalled

  - name: a slow consumer raises nothing, however long it lasts and though the exporter restarts
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x59 stale _x2 5x120}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="slow", verified="true"}', values: 1x59 stale _x2 1x120}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x59 stale 5x122}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 1x59 0 1x122}
    promql_expr_test:
      - eval_time: 3h
        expr: count(count_over_time(ALERTS{alertstate="firing"}[4h]))

  - name: a hung consumer's page stands, though a new exporter only calls it slow
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="b"}', values: _x6 0 1x20}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0"}', values: _x7 5x20}
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0"}', values: _x9 5x18}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0", cause="slow", verified="true"}', values: _x9 1x18}
    promql_expr_test:
      - eval_time: 20m
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="KafkaPartitionStalled"}', value: 0}]

  - name: so does the page of a commit outside the log
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="out_of_range", verified="true"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="b"}', values: _x6 0 1x20}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0"}', values: _x7 5x20}
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0"}', values: _x9 5x18}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0", cause="no_consumer", verified="true"}', values: _x9 1x18}
    promql_expr_test:
      - eval_time: 20m
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="KafkaPartitionStalled"}', value: 0}]

  - name: and that of a consumer that died in a batch
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="down", verified="true"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="b"}', values: _x6 0 1x20}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0"}', values: _x7 5x20}
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0"}', values: _x9 5x18}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0", cause="no_consumer", verified="true"}', values: _x9 1x18}
    promql_expr_test:
      - eval_time: 20m
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="KafkaPartitionStalled"}', value: 0}]

  - name: a page for a static member that had been stopped becomes a ticket
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x20}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x20}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="no_consumer", verified="true"}', values: _x5 1x15}
      - {series: 'poisonwatch_kafka_stall_page_withdrawn{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: _x5 1x3 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 1x20}
    promql_expr_test:
      - eval_time: 4m
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="KafkaPartitionStalled"}', value: 0}]
      - eval_time: 15m
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="KafkaConsumerStopped"}', value: 300}]

  - name: a culprit just before the commit needs no skip
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 99x5}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="down", verified="true"}', values: 1x5}
      - {series: 'poisonwatch_kafka_stall_culprit_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 98x5}
      - {series: 'poisonwatch_kafka_stall_culprit_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", confidence="strong", reason="malformed"}', values: 1x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: KafkaPartitionStalled
        exp_alerts:
          - exp_labels: {broker_cluster: "kafka:9092", consumergroup: billing, topic: orders, partition: "0", severity: critical}
            exp_annotations:
              summary: A Kafka consumer group is stuck, and will not go on by itself.
              description: >-
                Group "billing" on kafka:9092 is stuck at offset 99 of topic "orders", partition 0, since 1970-01-01 00:00 UTC.
                The culprit is the record at offset 98 (malformed). The consumer has committed past it, so a restart drops it;
                poisonwatch explain shows it. Its consumer is down.
              command: poisonwatch explain --kafka.broker=kafka:9092 --group='billing' --topic='orders' --partition=0
              finding_url: http://localhost:10073/findings/KafkaPartitionStalled?broker_cluster=kafka%3A9092&consumergroup=billing&topic=orders&partition=0
              runbook_url: http://localhost:10073/runbooks/KafkaPartitionStalled
