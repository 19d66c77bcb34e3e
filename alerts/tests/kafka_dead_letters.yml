# ../timing_test.go runs floods, restarts and gaps for both brokers, at several scrape intervals.
rule_files: [../kafka.rules.yml]
evaluation_interval: 30s
tests:
  - name: 1,000 in a minute page, for five minutes more, and 999 do not
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_dead_letters_total{broker_cluster="kafka:9092", instance="a", topic="orders.DLT"}', values: 0 0 999 999 1999x10}
      - {series: 'poisonwatch_kafka_dead_letter_source_info{broker_cluster="kafka:9092", instance="a", topic="orders.DLT", source_topic="orders"}', values: 1x40}
      - series: 'poisonwatch_kafka_dead_letter_surge_timestamp_seconds{broker_cluster="kafka:9092", instance="a", topic="orders.DLT", source_topic="orders", exception="a.JsonException", blames="record"}'
        values: 180x40
    alert_rule_test:
      - {eval_time: 3m30s, alertname: KafkaDeadLetterFlood}
      - eval_time: 4m
        alertname: KafkaDeadLetterFlood
        exp_alerts:
          - exp_labels: {broker_cluster: "kafka:9092", topic: orders.DLT, severity: critical}
            exp_annotations:
              summary: Records are flooding into a Kafka dead-letter topic.
              description: >-
                Dead-letter topic "orders.DLT" on kafka:9092 received 1000 records in a minute, from "orders".
                The commonest exception since 1970-01-01 00:03:00 UTC is a.JsonException.
                The consumer cannot read the records: look for a release of the producer or the consumer at that time.
                poisonwatch explain sorts the dead letters by cause, and poisonwatch replay sends them back.
              command: poisonwatch explain --kafka.broker=kafka:9092 --topic='orders.DLT'
              finding_url: http://localhost:10073/findings/KafkaDeadLetterFlood?broker_cluster=kafka%3A9092&topic=orders.DLT
              runbook_url: http://localhost:10073/runbooks/KafkaDeadLetterFlood
      - {eval_time: 10m, alertname: KafkaDeadLetterFlood}

  - name: a flood that stopped during an outage ends five minutes after it
    interval: 1m
    input_series:
      - {series: 'poisonwatch_source_up{broker_cluster="kafka:9092", instance="a", system="kafka"}', values: 1x2 0x14 1x9}
      - {series: 'poisonwatch_kafka_dead_letters_total{broker_cluster="kafka:9092", instance="a", topic="orders.DLT"}', values: 0 2000 4000 stale _x14 4000x9}
    promql_expr_test:
      - eval_time: 22m30s
        expr: max by (alertname) (ALERTS_FOR_STATE{severity="critical"})
        exp_samples: [{labels: '{alertname="KafkaDeadLetterFlood"}', value: 60}]
      - eval_time: 23m
        expr: count(ALERTS{severity="critical"})

  - name: a topic that returns after over an hour unread is no flood, and a new one beside it is
    interval: 1m
    input_series:
      - {series: 'poisonwatch_source_up{broker_cluster="kafka:9092", instance="a", system="kafka"}', values: 1x75}
      - {series: 'poisonwatch_source_complete{broker_cluster="kafka:9092", instance="a", system="kafka"}', values: 1x4 0x70}
      - {series: 'poisonwatch_kafka_dead_letters_total{broker_cluster="kafka:9092", instance="a", topic="old"}', values: 90000x4 stale _x64 90000x5}
      - {series: 'poisonwatch_kafka_dead_letters_total{broker_cluster="kafka:9092", instance="a", topic="new"}', values: _x70 1000x5}
    promql_expr_test:
      - eval_time: 75m
        expr: count by (topic) (count_over_time(ALERTS{severity="critical"}[2h]))
        exp_samples: [{labels: '{topic="new"}', value: 1}]

  - name: one dead letter is information, for 15 minutes
    interval: 1m
    input_series:
      - {series: 'poisonwatch_kafka_dead_letters_total{broker_cluster="kafka:9092", instance="a", topic="orders.DLT"}', values: 0x4 1x20}
    alert_rule_test:
      - {eval_time: 4m30s, alertname: KafkaDeadLettersArriving}
      - eval_time: 5m
        alertname: KafkaDeadLettersArriving
        exp_alerts:
          - exp_labels: {broker_cluster: "kafka:9092", topic: orders.DLT, severity: info}
            exp_annotations:
              summary: Records have arrived in a Kafka dead-letter topic.
              description: >-
                Dead-letter topic "orders.DLT" on kafka:9092 received records in the last 15 minutes, up to 1 a minute.
              command: poisonwatch explain --kafka.broker=kafka:9092 --topic='orders.DLT'
              finding_url: http://localhost:10073/findings/KafkaDeadLettersArriving?broker_cluster=kafka%3A9092&topic=orders.DLT
              runbook_url: http://localhost:10073/runbooks/KafkaDeadLettersArriving
      - {eval_time: 5m, alertname: KafkaDeadLetterFlood}
      - {eval_time: 21m, alertname: KafkaDeadLettersArriving}

  - name: a tenth of the traffic dies, as seen by two exporters
    interval: 1m
    input_series:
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
