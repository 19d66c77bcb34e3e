rule_files: [strict.yml, rules.yml]
evaluation_interval: 15s
tests:
  - name: each pack keeps its own threshold
    interval: 15s
    input_series:
      - {series: 'poisonwatch_kafka_dead_letters_last_minute{broker_cluster="eu", topic="some"}', values: 300x20}
      - {series: 'poisonwatch_kafka_dead_letters_last_minute{broker_cluster="eu", topic="many"}', values: 2000x20}
    promql_expr_test:
      - eval_time: 4m
        expr: count by (topic, pack) (ALERTS{alertname="KafkaDeadLetterFlood"})
        exp_samples:
          - {labels: '{topic="some", pack="strict"}', value: 1}
          - {labels: '{topic="many", pack="strict"}', value: 1}
          - {labels: '{topic="many"}', value: 1}
