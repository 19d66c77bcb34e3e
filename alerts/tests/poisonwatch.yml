rule_files: [../*.rules.yml]
evaluation_interval: 30s
tests:
  - name: a job named after the exporter has never answered
    interval: 1m
    input_series:
      - {series: 'up{job="mon/Poisonwatch", instance="a"}', values: 0x10}
      - {series: 'up{job="node", instance="b"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 4m30s, alertname: PoisonwatchDown}
      - eval_time: 5m
        alertname: PoisonwatchDown
        exp_alerts:
          - exp_labels: {job: "mon/Poisonwatch", severity: critical}
            exp_annotations:
              summary: The poisonwatch exporter is down, so no new incident will alert.
              description: >-
                Prometheus gets no metrics from a poisonwatch exporter of job "mon/Poisonwatch". Read the exporter's log.
                Meanwhile, poisonwatch check needs neither it nor Prometheus.
              command: poisonwatch check --config.file=FILE
              finding_url: http://localhost:10073/
              runbook_url: http://localhost:10073/runbooks/PoisonwatchDown

  - name: a target of any job stops answering, beside targets of other kinds
    interval: 1m
    input_series:
      - {series: 'poisonwatch_source_info{program="poisonwatch", flags="--kafka.broker=kafka:9092", job="pods", instance="a", broker_cluster="kafka:9092", system="kafka", team="pay"}', values: 1x4 stale _x19 1x5}
      - {series: 'up{job="pods", instance="a", team="pay"}', values: 1x4 0x19 1x5}
      - {series: 'poisonwatch_source_up{job="pods", instance="a", broker_cluster="kafka:9092", system="kafka", team="pay"}', values: 1x4 stale _x19 1x5}
      - {series: 'up{job="pods", instance="web", team="pay"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 9m30s, alertname: PoisonwatchDown}
      - eval_time: 10m
        alertname: PoisonwatchDown
        exp_alerts:
          - exp_labels: {job: pods, team: pay, severity: critical}
            exp_annotations:
              summary: The poisonwatch exporter is down, so no new incident will alert.
              description: >-
                Prometheus gets no metrics from a poisonwatch exporter of job "pods". Nothing watches kafka:9092. Read the
                exporter's log. Meanwhile, poisonwatch check needs neither it nor Prometheus.
              command: poisonwatch check --kafka.broker=kafka:9092
              finding_url: http://localhost:10073/
              runbook_url: http://localhost:10073/runbooks/PoisonwatchDown
      - {eval_time: 25m, alertname: PoisonwatchDown}

  - name: one exporter of a job is down, and the other watches another cluster
    interval: 1m
    input_series:
      - {series: 'poisonwatch_source_info{program="poisonwatch", flags="--kafka.broker=kafka:9092", job="x", instance="a", broker_cluster="kafka:9092", system="kafka"}', values: 1x4 stale}
      - {series: 'up{job="x", instance="a"}', values: 1x4 0x10}
      - {series: 'poisonwatch_source_up{job="x", instance="a", broker_cluster="kafka:9092", system="kafka"}', values: 1x4 stale}
      - {series: 'up{job="x", instance="b"}', values: 1x15}
      - {series: 'poisonwatch_source_up{job="x", instance="b", broker_cluster="eu", system="kafka"}', values: 1x15}
    alert_rule_test:
      - {eval_time: 9m30s, alertname: PoisonwatchDown}
      - eval_time: 10m
        alertname: PoisonwatchDown
        exp_alerts:
          - exp_labels: {job: x, severity: critical}
            exp_annotations:
              summary: The poisonwatch exporter is down, so no new incident will alert.
              description: >-
                Prometheus gets no metrics from a poisonwatch exporter of job "x". Nothing watches kafka:9092. Read the
                exporter's log. Meanwhile, poisonwatch check needs neither it nor Prometheus.
              command: poisonwatch check --kafka.broker=kafka:9092
              finding_url: http://localhost:10073/
              runbook_url: http://localhost:10073/runbooks/PoisonwatchDown

  - name: the target vanishes
    interval: 1m
    input_series:
      - {series: 'poisonwatch_source_info{program="poisonwatch", flags="--rabbitmq.url=http://rabbit:15672", job="x", instance="a", broker_cluster="rabbit:15672", system="rabbitmq"}', values: 1x4 stale}
      - {series: 'up{job="x", instance="a"}', values: 1x4 stale}
      - {series: 'poisonwatch_source_up{job="x", instance="a", broker_cluster="rabbit:15672", system="rabbitmq"}', values: 1x4 stale}
    alert_rule_test:
      - {eval_time: 9m30s, alertname: PoisonwatchDown}
      - eval_time: 10m
        alertname: PoisonwatchDown
        exp_alerts:
          - exp_labels: {job: x, severity: critical}
            exp_annotations:
              summary: The poisonwatch exporter is down, so no new incident will alert.
              description: >-
                Prometheus gets no metrics from a poisonwatch exporter of job "x". Nothing watches rabbit:15672. Read the
                exporter's log. Meanwhile, poisonwatch check needs neither it nor Prometheus.
              command: poisonwatch check --rabbitmq.url=http://rabbit:15672
              finding_url: http://localhost:10073/
              runbook_url: http://localhost:10073/runbooks/PoisonwatchDown

  - name: a pod is replaced, and the cluster renamed
    interval: 1m
    input_series:
      - {series: 'up{job="poisonwatch", instance="a"}', values: 1x4 0 stale}
      - {series: 'poisonwatch_source_up{job="poisonwatch", instance="a", broker_cluster="kafka:9092", system="kafka"}', values: 1x4 stale}
      - {series: 'up{job="poisonwatch", instance="b"}', values: _x7 1x20}
      - {series: 'poisonwatch_source_up{job="poisonwatch", instance="b", broker_cluster="eu", system="kafka"}', values: _x8 1x19}
    promql_expr_test:
      - eval_time: 25m
        expr: count(count_over_time(ALERTS{alertstate="firing"}[25m]))

  - name: the exporter moves to another job
    interval: 1m
    input_series:
      - {series: 'up{job="x", instance="a"}', values: 1x4 stale}
      - {series: 'poisonwatch_source_up{job="x", instance="a", broker_cluster="kafka:9092", system="kafka"}', values: 1x4 stale}
      - {series: 'up{job="y", instance="a"}', values: _x5 1x20}
      - {series: 'poisonwatch_source_up{job="y", instance="a", broker_cluster="kafka:9092", system="kafka"}', values: _x5 1x20}
    promql_expr_test:
      - eval_time: 25m
        expr: count(count_over_time(ALERTS{alertstate="firing"}[25m]))

  - name: one of two replicas is down
    interval: 1m
    input_series:
      - {series: 'up{job="poisonwatch", instance="a"}', values: 1x4 0x20}
      - {series: 'poisonwatch_source_up{job="poisonwatch", instance="a", broker_cluster="kafka:9092", system="kafka"}', values: 1x4 stale}
      - {series: 'up{job="poisonwatch", instance="b"}', values: 1x25}
      - {series: 'poisonwatch_source_up{job="poisonwatch", instance="b", broker_cluster="kafka:9092", system="kafka"}', values: 1x25}
    promql_expr_test:
      - eval_time: 25m
        expr: count(count_over_time(ALERTS{alertstate="firing"}[25m]))

  - name: a cluster is down, and is not also incomplete
    interval: 1m
    input_series:
      - {series: 'poisonwatch_source_info{program="poisonwatch", flags="--kafka.broker=kafka:9092", job="x", instance="a", broker_cluster="kafka:9092", system="kafka"}', values: 1x4 0x24 1x5}
      - {series: 'poisonwatch_source_up{job="x", instance="a", broker_cluster="kafka:9092", system="kafka"}', values: 1x4 0x24 1x5}
      - {series: 'poisonwatch_source_complete{job="x", instance="a", broker_cluster="kafka:9092", system="kafka"}', values: 1x4 0x24 1x5}
      - {series: 'poisonwatch_source_last_success_timestamp_seconds{job="x", instance="a", broker_cluster="kafka:9092", system="kafka"}', values: 0+60x4 240x24 1800+60x5}
    alert_rule_test:
      - {eval_time: 9m30s, alertname: PoisonwatchSourceDown}
      - eval_time: 10m
        alertname: PoisonwatchSourceDown
        exp_alerts:
          - exp_labels: {job: x, broker_cluster: "kafka:9092", system: kafka, severity: critical}
            exp_annotations:
              summary: The poisonwatch exporter cannot reach a broker cluster.
              description: >-
                No exporter can read the kafka cluster kafka:9092, last reached at 1970-01-01 00:04 UTC. Either it is down, or
                nothing in it is being watched. poisonwatch check names the cause.
              command: poisonwatch check --kafka.broker=kafka:9092
              finding_url: http://localhost:10073/
              runbook_url: http://localhost:10073/runbooks/PoisonwatchSourceDown
      - {eval_time: 29m, alertname: PoisonwatchSourceIncomplete}
      - {eval_time: 30m, alertname: PoisonwatchSourceDown}

  - name: the page holds across a new pod
    interval: 1m
    input_series:
      - {series: 'poisonwatch_source_up{job="x", instance="a", broker_cluster="kafka:9092", system="kafka"}', values: 0x7 stale}
      - {series: 'poisonwatch_source_up{job="x", instance="b", broker_cluster="kafka:9092", system="kafka"}', values: _x10 0x10}
    promql_expr_test:
      - eval_time: 18m
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="PoisonwatchSourceDown"}', value: 0}]

  - name: a poll loop that is stuck counts as down
    interval: 1m
    input_series:
      - {series: 'poisonwatch_source_up{job="x", instance="a", broker_cluster="kafka:9092", system="kafka"}', values: 1x30}
      - {series: 'poisonwatch_source_last_success_timestamp_seconds{job="x", instance="a", broker_cluster="kafka:9092", system="kafka"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 20m, alertname: PoisonwatchSourceDown}
    promql_expr_test:
      - eval_time: 20m30s
        expr: count(ALERTS{alertname="PoisonwatchSourceDown", alertstate="firing"})
        exp_samples: [{labels: '{}', value: 1}]

  - name: one of two replicas is cut off
    interval: 1m
    input_series:
      - {series: 'poisonwatch_source_up{job="x", instance="a", broker_cluster="kafka:9092", system="kafka"}', values: 0x20}
      - {series: 'poisonwatch_source_complete{job="x", instance="a", broker_cluster="kafka:9092", system="kafka"}', values: 0x20}
      - {series: 'poisonwatch_source_up{job="x", instance="b", broker_cluster="kafka:9092", system="kafka"}', values: 1x20}
      - {series: 'poisonwatch_source_complete{job="x", instance="b", broker_cluster="kafka:9092", system="kafka"}', values: 1x20}
    promql_expr_test:
      - eval_time: 20m
        expr: count(count_over_time(ALERTS{alertstate="firing"}[20m]))

  - name: part of a cluster stays unread for 15 minutes
    interval: 1m
    input_series:
      - {series: 'poisonwatch_source_info{program="poisonwatch", flags="--rabbitmq.url=https://mq.example.com:443", job="x", instance="a", broker_cluster="mq.example.com:443", system="rabbitmq"}', values: 1x20}
      - {series: 'poisonwatch_source_up{job="x", instance="a", broker_cluster="mq.example.com:443", system="rabbitmq"}', values: 1x20}
      - {series: 'poisonwatch_source_complete{job="x", instance="a", broker_cluster="mq.example.com:443", system="rabbitmq"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 14m30s, alertname: PoisonwatchSourceIncomplete}
      - eval_time: 15m
        alertname: PoisonwatchSourceIncomplete
        exp_alerts:
          - exp_labels: {job: x, broker_cluster: "mq.example.com:443", system: rabbitmq, severity: warning}
            exp_annotations:
              summary: The poisonwatch exporter cannot read part of a broker cluster.
              description: >-
                Part of the rabbitmq cluster mq.example.com:443 cannot be read, and an incident there would not alert.
                poisonwatch check names the part, and the permission or repair that it needs.
              command: poisonwatch check --rabbitmq.url=https://mq.example.com:443
              finding_url: http://localhost:10073/
              runbook_url: http://localhost:10073/runbooks/PoisonwatchSourceIncomplete

  - name: one of two replicas cannot save its state, and the command has its flags
    interval: 1m
    input_series:
      - {series: 'poisonwatch_source_state_saved{job="pw", instance="a", broker_cluster="eu", system="kafka"}', values: 1x10}
      - {series: 'poisonwatch_source_state_saved{job="pw", instance="b", broker_cluster="eu", system="kafka"}', values: 0x10}
      - {series: 'poisonwatch_source_info{job="pw", instance="a", broker_cluster="eu", system="kafka", program="pw", flags="--kafka.tls"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 4m30s, alertname: PoisonwatchStateNotSaved}
      - eval_time: 5m
        alertname: PoisonwatchStateNotSaved
        exp_alerts:
          - exp_labels: {job: pw, broker_cluster: eu, system: kafka, severity: warning}
            exp_annotations:
              summary: The poisonwatch exporter cannot save its state, so a restart would forget what it has learned.
              description: >-
                An exporter cannot write the state file of the kafka cluster eu. Its status page has the cause. Give --storage.path a folder that it may write.
              command: pw check --kafka.tls
              finding_url: http://localhost:10073/
              runbook_url: http://localhost:10073/runbooks/PoisonwatchStateNotSaved

  - name: only an exporter that is newer than the rules outdates them
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rules_version{job="older"}', values: 1x10}
      - {series: 'poisonwatch_rules_version{job="newer"}', values: 999x10}
    alert_rule_test:
      - {eval_time: 4m30s, alertname: PoisonwatchRulesOutdated}
      - eval_time: 5m
        alertname: PoisonwatchRulesOutdated
        exp_alerts:
          - exp_labels: {job: newer, severity: warning}
            exp_annotations:
              summary: The poisonwatch rules are older than the exporter.
              description: An exporter of job "newer" needs rules of version 999, and these are older. Print them again with your flags, or upgrade the chart.
              command: poisonwatch rules
              finding_url: http://localhost:10073/
              runbook_url: http://localhost:10073/runbooks/PoisonwatchRulesOutdated
