rule_files: [../*.rules.yml]
evaluation_interval: 30s
tests:
  - name: a flood of eight minutes pages, and opens no ticket once it is over
    interval: 30s
    input_series:
      - {series: 'poisonwatch_kafka_dead_letters_total{broker_cluster="k", topic="pay.DLT"}', values: 0x23 0+2000x16 32000x60}
      - {series: 'poisonwatch_kafka_dead_letter_source_info{broker_cluster="k", topic="pay.DLT", source_topic="pay"}', values: 1x100}
      - {series: 'poisonwatch_kafka_source_records_total{broker_cluster="k", topic="pay"}', values: 0+4000x100}
      - {series: 'poisonwatch_rabbitmq_dead_letters_total{broker_cluster="r", vhost="/", queue="pay.dlq"}', values: 0x23 0+2000x16 32000x60}
      - {series: 'poisonwatch_rabbitmq_error_queue_messages{broker_cluster="r", vhost="/", queue="pay.dlq"}', values: 0x23 0+2000x16 32000x60}
    promql_expr_test:
      - eval_time: 45m
        expr: count by (alertname) (count_over_time(ALERTS{alertstate="firing", severity!="info"}[1h]))
        exp_samples:
          - {labels: '{alertname="KafkaDeadLetterFlood"}', value: 1}
          - {labels: '{alertname="RabbitMQDeadLetterFlood"}', value: 1}
