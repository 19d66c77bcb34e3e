rule_files: [../kafka.rules.yml]
evaluation_interval: 30s
tests:
  - name: a poison record pages after a minute, and the page ends when the offset moves
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", team="pay"}', values: _x3 12345678901x6 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true", team="pay"}', values: _x3 1x6 stale}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", team="pay"}', values: _ 12345678901x8 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a", team="pay"}', values: 1x20}
      - {series: 'poisonwatch_kafka_stall_since_timestamp_seconds{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", team="pay"}', values: _x3 60x6 stale}
      - {series: 'poisonwatch_kafka_lag_records{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", team="pay"}', values: 6x9}
      - {series: 'poisonwatch_kafka_stall_culprit_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", team="pay"}', values: _x3 12345678903x6 stale}
      - {series: 'poisonwatch_kafka_stall_culprit_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", team="pay", confidence="strong", reason="type_changed"}', values: _x3 1x6 stale}
      - {series: 'poisonwatch_kafka_stall_owner_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", team="pay", client_id="billing-1", client_host="/10.0.0.7"}', values: _x3 1x6 stale}
    alert_rule_test:
      - {eval_time: 3m30s, alertname: KafkaPartitionStalled}
      - eval_time: 4m
        alertname: KafkaPartitionStalled
        exp_alerts:
          - exp_labels: {broker_cluster: "kafka:9092", consumergroup: billing, topic: orders, partition: "0", team: pay, severity: critical}
            exp_annotations:
              summary: A Kafka consumer group is stuck, and will not go on by itself.
              description: >-
                Group "billing" on kafka:9092 is stuck at offset 12345678901 of topic "orders", partition 0, since 1970-01-01
                00:01 UTC, with a lag of 6. The culprit is the record at offset 12345678903 (type_changed).
                A restart does not get past it; poisonwatch explain shows it, and how to skip it.
                Its consumer, "billing-1" at "/10.0.0.7", is in the group but does not move.
              command: poisonwatch explain --kafka.broker=kafka:9092 --group='billing' --topic='orders' --partition=0
              finding_url: http://localhost:10073/findings/KafkaPartitionStalled?broker_cluster=kafka%3A9092&consumergroup=billing&topic=orders&partition=0
              runbook_url: http://localhost:10073/runbooks/KafkaPartitionStalled
      - {eval_time: 10m, alertname: KafkaPartitionStalled}

  - name: a crash loop pages, from the core metrics alone
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: _x3 5x6}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="crash_loop", verified="true"}', values: _x3 1x6}
    alert_rule_test:
      - {eval_time: 3m30s, alertname: KafkaPartitionStalled}
      - eval_time: 4m
        alertname: KafkaPartitionStalled
        exp_alerts:
          - exp_labels: {broker_cluster: "kafka:9092", consumergroup: billing, topic: orders, partition: "0", severity: critical}
            exp_annotations:
              summary: A Kafka consumer group is stuck, and will not go on by itself.
              description: >-
                Group "billing" on kafka:9092 is stuck at offset 5 of topic "orders", partition 0, since 1970-01-01 00:03 UTC.
                No record is known to be at fault: read the consumer's log, and check what it calls.
                Its consumers keep crashing there.
              command: poisonwatch explain --kafka.broker=kafka:9092 --group='billing' --topic='orders' --partition=0
              finding_url: http://localhost:10073/findings/KafkaPartitionStalled?broker_cluster=kafka%3A9092&consumergroup=billing&topic=orders&partition=0
              runbook_url: http://localhost:10073/runbooks/KafkaPartitionStalled

  - name: an always_on group with no consumer pages, at offset 0 too
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: _x3 0x6}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="down", verified="true"}', values: _x3 1x6}
    alert_rule_test:
      - {eval_time: 3m30s, alertname: KafkaPartitionStalled}
      - eval_time: 4m
        alertname: KafkaPartitionStalled
        exp_alerts:
          - exp_labels: {broker_cluster: "kafka:9092", consumergroup: billing, topic: orders, partition: "0", severity: critical}
            exp_annotations:
              summary: A Kafka consumer group is stuck, and will not go on by itself.
              description: >-
                Group "billing" on kafka:9092 is stuck at offset 0 of topic "orders", partition 0, since 1970-01-01 00:03 UTC.
                No record is known to be at fault: read the consumer's log, and check what it calls.
                Its consumer is down.
              command: poisonwatch explain --kafka.broker=kafka:9092 --group='billing' --topic='orders' --partition=0
              finding_url: http://localhost:10073/findings/KafkaPartitionStalled?broker_cluster=kafka%3A9092&consumergroup=billing&topic=orders&partition=0
              runbook_url: http://localhost:10073/runbooks/KafkaPartitionStalled

  - name: a stopped consumer is a ticket after two hours, although the exporter restarted and now calls it idle
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x59 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="no_consumer", verified="true"}', values: 1x59 stale}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x59 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 1x59 stale}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0"}', values: _x62 5x62 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="b"}', values: _x61 0 1x70}
    alert_rule_test:
      - {eval_time: 1h59m30s, alertname: KafkaConsumerStopped}
      - {eval_time: 2h, alertname: KafkaPartitionStalled}
      - eval_time: 2h
        alertname: KafkaConsumerStopped
        exp_alerts:
          - exp_labels: {broker_cluster: "kafka:9092", consumergroup: billing, topic: orders, partition: "0", severity: warning}
            exp_annotations:
              summary: A Kafka consumer group has stopped, and records wait for it.
              description: >-
                Group "billing" on kafka:9092 has no consumer. Records wait at offset 5 of topic "orders", partition 0, since
                1970-01-01 00:00 UTC. Start the consumer, or delete the group if it is retired. If nobody stopped it,
                its last log lines say why it ended.
              command: poisonwatch explain --kafka.broker=kafka:9092 --group='billing' --topic='orders' --partition=0
              finding_url: http://localhost:10073/findings/KafkaConsumerStopped?broker_cluster=kafka%3A9092&consumergroup=billing&topic=orders&partition=0
              runbook_url: http://localhost:10073/runbooks/KafkaConsumerStopped
      - {eval_time: 2h5m, alertname: KafkaConsumerStopped}

  - name: an hourly job is never a ticket
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x57 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="no_consumer", verified="true"}', values: 1x57 stale}
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0"}', values: _x62 900x55 stale _x3 1800x55}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x57 stale}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0"}', values: _x60 900x57 stale _ 1800x57}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="b"}', values: 1x180}
    promql_expr_test:
      - eval_time: 2h55m
        expr: count(count_over_time(ALERTS{alertstate="firing"}[3h]))

  - name: a stopped consumer that returns and is blocked becomes a page, and no ticket
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale _ 5x5}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="no_consumer", verified="true"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true"}', values: _x7 1x5}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x12}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 1x12}
    promql_expr_test:
      - eval_time: 6m
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="KafkaConsumerStopped"}', value: 0}]
      - eval_time: 10m
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="KafkaPartitionStalled"}', value: 420}]

  - name: two exporters give one alert, and two clusters two
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x5}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true"}', values: 1x5}
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0"}', values: 5x5}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0", cause="no_consumer", verified="true"}', values: 1x5}
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="eu", instance="c", consumergroup="billing", topic="orders", partition="0"}', values: 5x5}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="eu", instance="c", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true"}', values: 1x5}
    promql_expr_test:
      - eval_time: 3m
        expr: count by (alertname, broker_cluster) (ALERTS)
        exp_samples: [{labels: '{alertname="KafkaPartitionStalled", broker_cluster="eu"}', value: 1}, {labels: '{alertname="KafkaPartitionStalled", broker_cluster="kafka:9092"}', value: 1}]
