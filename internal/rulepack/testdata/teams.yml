rule_files: [rules.yml]
evaluation_interval: 30s
tests:
  - name: overrides choose the threshold and the team
    interval: 30s
    input_series:
      - {series: 'poisonwatch_kafka_dead_letters_last_minute{broker_cluster="eu", topic="pay.DLT"}', values: 60x9}
      - {series: 'poisonwatch_kafka_dead_letters_last_minute{broker_cluster="eu", topic="pay-bulk.DLT"}', values: 4000x9}
      - {series: 'poisonwatch_kafka_dead_letters_last_minute{broker_cluster="eu", topic="other.DLT"}', values: 1200x9}
      - {series: 'poisonwatch_kafka_dead_letters_last_minute{broker_cluster="us", topic="pay.DLT"}', values: 60x9}
      - {series: 'poisonwatch_rabbitmq_dead_letters_last_minute{broker_cluster="eu", vhost="/", queue="pay.DLT"}', values: 60x9}
      - {series: 'poisonwatch_finding_open{finding="KafkaPartitionStalled", broker_cluster="eu", consumergroup="billing", topic="pay", partition="0"}', values: 1x9}
    promql_expr_test:
      - eval_time: 3m
        expr: count by (topic, team) (ALERTS{alertstate="firing", severity="critical"})
        exp_samples:
          - {labels: '{topic="pay.DLT", team="payments"}', value: 1}
          - {labels: '{topic="other.DLT", team="platform"}', value: 1}
          - {labels: '{topic="pay", team="bill \"{{"}', value: 1}
