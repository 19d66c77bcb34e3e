rule_files: [rules.yml]
evaluation_interval: 30s
tests:
  - interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_dead_letters_last_minute{job="mine", node="a", broker_cluster="eu", topic="dlq", finding_address="KafkaDeadLetterFlood?broker_cluster=eu&topic=dlq"}', values: 0 49 50x5}
      - {series: 'poisonwatch_kafka_dead_letters_last_minute{job="mine", node="b", broker_cluster="eu", topic="dlq", finding_address="KafkaDeadLetterFlood?broker_cluster=eu&topic=dlq"}', values: 0 49 50x5}
      - {series: 'poisonwatch_kafka_dead_letters_last_minute{job="theirs", broker_cluster="us", topic="dlq"}', values: 5000x5}
      - {series: 'poisonwatch_kafka_open_transaction_age_seconds{job="mine"}', values: 0+60x5}
      - {series: 'poisonwatch_source_info{job="mine", broker_cluster="eu", system="kafka", program="poisonwatch", flags="--config.file=/eu.yml"}', values: 1x5}
      - {series: 'up{job="mine"}', values: 0x5}
      - {series: 'up{job="poisonwatch"}', values: 0x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: KafkaDeadLetterFlood
        exp_alerts:
          - exp_labels: {job: mine, broker_cluster: eu, topic: dlq, severity: critical, team: 'pay: "$1" {{ x'}
            exp_annotations:
              summary: Records are flooding into a Kafka dead-letter topic.
              description: >-
                Topic "dlq" on eu meets this rule, with a value of 50. The exporter has no finding for it now: run the command.
              command: poisonwatch explain --config.file=/eu.yml --topic='dlq'
              finding_url: http://localhost:10073/findings/KafkaDeadLetterFlood?broker_cluster=eu&topic=dlq
              runbook_url: https://wiki.example.com/on-call/KafkaDeadLetterFlood
    promql_expr_test:
      - eval_time: 1m
        expr: ALERTS{alertstate="firing", severity!="info"}
      - eval_time: 2m
        expr: count by (alertname, job) (ALERTS{alertstate="firing", severity!="info"})
        exp_samples:
          - {labels: '{alertname="KafkaDeadLetterFlood", job="mine"}', value: 1}
          - {labels: '{alertname="KafkaTransactionHanging", job="mine"}', value: 1}
          - {labels: '{alertname="PoisonwatchDown", job="mine"}', value: 1}
