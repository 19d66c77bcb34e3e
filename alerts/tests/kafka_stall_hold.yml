# In each case a stall is active from 0 s. ALERTS_FOR_STATE is when an alert became active,
# so it stays 0 only if the page never lapsed. A check with no exp_samples expects no result.
rule_files: [../kafka.rules.yml]
evaluation_interval: 30s
tests:
  - name: a new pod finds the stall again
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", pod="p1"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true", pod="p1"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", pod="p1"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a", pod="p1"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="b", pod="p2"}', values: _x7 0 1x20}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0", pod="p2"}', values: _x8 5x20}
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0", pod="p2"}', values: _x10 5x18}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true", pod="p2"}', values: _x10 1x18}
    promql_expr_test:
      - eval_time: 20m
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="KafkaPartitionStalled"}', value: 0}]

  - name: after a restart the cause reads no_consumer, and the page stays a page and keeps its start
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true"}', values: 1x4 stale}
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
    alert_rule_test:
      - eval_time: 20m
        alertname: KafkaPartitionStalled
        exp_alerts:
          - exp_labels: {broker_cluster: "kafka:9092", consumergroup: billing, topic: orders, partition: "0", severity: critical}
            exp_annotations:
              summary: A Kafka consumer group is stuck, and will not go on by itself.
              description: >-
                Group "billing" on kafka:9092 is stuck at offset 5 of topic "orders", partition 0, since 1970-01-01 00:00 UTC.
                No record is known to be at fault: read the consumer's log, and check what it calls.
                Its consumer is down.
              command: poisonwatch explain --kafka.broker=kafka:9092 --group='billing' --topic='orders' --partition=0
              finding_url: http://localhost:10073/findings/KafkaPartitionStalled?broker_cluster=kafka%3A9092&consumergroup=billing&topic=orders&partition=0
              runbook_url: http://localhost:10073/runbooks/KafkaPartitionStalled

  - name: after a restart the group looks idle
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="b"}', values: _x6 0 1x20}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="b", consumergroup="billing", topic="orders", partition="0"}', values: _x7 5x20}
    promql_expr_test:
      - eval_time: 20m
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="KafkaPartitionStalled"}', value: 0}]

  - name: the group gets stuck at a later offset while scrapes fail, and the text takes the new start
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale _x3 9x9}
      - {series: 'poisonwatch_kafka_stall_since_timestamp_seconds{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 0x4 stale _x3 360x9}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 1x4 stale _x3 1x9}
    promql_expr_test:
      - eval_time: 15m
        expr: max(poisonwatch:kafka_stall_since_timestamp_seconds:held)
        exp_samples: [{labels: '{}', value: 360}]

  - name: a scrape is missed
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale 5x9}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true"}', values: 1x4 stale 1x9}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale 5x9}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 1x4 stale 1x9}
    promql_expr_test:
      - eval_time: 12m
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="KafkaPartitionStalled"}', value: 0}]

  - name: the brokers are down for 15 minutes
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale _x15 5x9}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true"}', values: 1x4 stale _x15 1x9}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale _x15 5x9}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 1x4 0x15 1x9}
    promql_expr_test:
      - eval_time: 25m
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="KafkaPartitionStalled"}', value: 0}]

  - name: the offset moved while the exporter restarted
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="b"}', values: _x7 0 1x20}
    promql_expr_test:
      - eval_time: 7m30s
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="KafkaPartitionStalled"}', value: 0}]
      - eval_time: 8m
        expr: count(ALERTS)

  - name: the group moves on and waits at another offset
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 6x5}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 0x10}
    promql_expr_test:
      - eval_time: 4m30s
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="KafkaPartitionStalled"}', value: 0}]
      - eval_time: 5m
        expr: count(ALERTS)

  - name: the group moves on while another broker is down
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 0x10}
      - {series: 'poisonwatch_kafka_committed_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 11x5}
    promql_expr_test:
      - eval_time: 4m30s
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="KafkaPartitionStalled"}', value: 0}]
      - eval_time: 5m
        expr: count(ALERTS)

  - name: the group or topic is deleted, beside a topic that is not authorised
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 1x10}
      - {series: 'poisonwatch_source_complete{broker_cluster="kafka:9092", instance="a", system="kafka"}', values: 0x10}
    promql_expr_test:
      - eval_time: 4m30s
        expr: count(ALERTS{severity="critical"})
        exp_samples: [{labels: '{}', value: 1}]
      - eval_time: 5m
        expr: count(ALERTS{severity="critical"})

  - name: a complete poll of another cluster is no evidence
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="eu", instance="c"}', values: 1x20}
    promql_expr_test:
      - eval_time: 20m
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="KafkaPartitionStalled"}', value: 0}]

  - name: one replica is blind and the other sees the recovery
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 1x10}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="b"}', values: 0x10}
    promql_expr_test:
      - eval_time: 4m30s
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="KafkaPartitionStalled"}', value: 0}]
      - eval_time: 5m
        expr: count(ALERTS)

  - name: the exporter is removed for good
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_stall_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_stall_info{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0", cause="blocked", verified="true"}', values: 1x4 stale}
      - {series: 'poisonwatch_kafka_waiting_offset{broker_cluster="kafka:9092", instance="a", consumergroup="billing", topic="orders", partition="0"}', values: 5x4 stale}
      - {series: 'poisonwatch_kafka_groups_complete{broker_cluster="kafka:9092", instance="a"}', values: 1x4 stale}
    promql_expr_test:
      - eval_time: 2h3m
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="KafkaPartitionStalled"}', value: 0}]
      - eval_time: 2h5m
        expr: count(ALERTS)
