rule_files: [../rabbitmq.rules.yml]
evaluation_interval: 30s
tests:
  - name: 1,000 in a minute page, and 999 do not
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_dead_letters_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq"}', values: 0 0 999 999 1999x10}
    alert_rule_test:
      - {eval_time: 3m30s, alertname: RabbitMQDeadLetterFlood}
      - eval_time: 4m
        alertname: RabbitMQDeadLetterFlood
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders.dlq, severity: critical}
            exp_annotations:
              summary: Messages are flooding into a RabbitMQ error queue.
              description: >-
                Error queue "orders.dlq" in vhost "/" on rabbit:15672 received 1000 messages in a minute, in a flood since about 1970-01-01 00:03 UTC.
                Look for a new
                release or a failed dependency. poisonwatch explain shows which queues feed it, and poisonwatch replay sends the messages back.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders.dlq'
              finding_url: http://localhost:10073/findings/RabbitMQDeadLetterFlood?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders.dlq
              runbook_url: http://localhost:10073/runbooks/RabbitMQDeadLetterFlood
      - {eval_time: 10m, alertname: RabbitMQDeadLetterFlood}

  - name: a flood names its exception, and time-outs are no release
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_dead_letters_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq"}', values: 0 0 999 999 1999x10}
      - {series: 'poisonwatch_rabbitmq_error_queue_surge_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq", exception="java.net.SocketTimeoutException", blames="dependency"}', values: 1x14}
      - {series: 'poisonwatch_rabbitmq_error_queue_messages{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq"}', values: 0 0 999 999 1999x10}
    alert_rule_test:
      - {eval_time: 3m30s, alertname: RabbitMQDeadLetterFlood}
      - eval_time: 7m
        alertname: RabbitMQDeadLetterFlood
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders.dlq, severity: critical}
            exp_annotations:
              summary: Messages are flooding into a RabbitMQ error queue.
              description: >-
                Error queue "orders.dlq" in vhost "/" on rabbit:15672 received 1000 messages in a minute, in a flood since about 1970-01-01 00:03 UTC,
                and its depth is 1999. The commonest
                exception of its first messages is java.net.SocketTimeoutException. Something that the consumer calls is failing, and the messages are
                probably good: stop the consumer until it is back. poisonwatch explain shows which queues feed it, and poisonwatch replay sends the messages back.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders.dlq'
              finding_url: http://localhost:10073/findings/RabbitMQDeadLetterFlood?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders.dlq
              runbook_url: http://localhost:10073/runbooks/RabbitMQDeadLetterFlood
      - {eval_time: 10m, alertname: RabbitMQDeadLetterFlood}

  - name: a queue that returns after over an hour unread is no flood, and a new one beside it is
    interval: 1m
    input_series:
      - {series: 'poisonwatch_source_up{broker_cluster="rabbit:15672", instance="a", system="rabbitmq"}', values: 1x75}
      - {series: 'poisonwatch_source_complete{broker_cluster="rabbit:15672", instance="a", system="rabbitmq"}', values: 1x4 0x70}
      - {series: 'poisonwatch_rabbitmq_dead_letters_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="old"}', values: 90000x4 stale _x64 90000x5}
      - {series: 'poisonwatch_rabbitmq_dead_letters_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="new"}', values: _x70 1000x5}
    promql_expr_test:
      - eval_time: 75m
        expr: count by (queue) (count_over_time(ALERTS{severity="critical"}[2h]))
        exp_samples: [{labels: '{queue="new"}', value: 1}]

  - name: a loop pages after a minute, and ends five minutes after it stops
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_redelivery_loop{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 0 0 1x3 0x10}
    alert_rule_test:
      - {eval_time: 2m30s, alertname: RabbitMQRedeliveryLoop}
      - eval_time: 3m
        alertname: RabbitMQRedeliveryLoop
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders, severity: critical}
            exp_annotations:
              summary: RabbitMQ messages are delivered again and again without being settled.
              description: >-
                Queue "orders" in vhost "/" on rabbit:15672 has a likely loop, or many messages failing. Read its consumer's
                log; poisonwatch explain shows where a rejected message would go.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders'
              finding_url: http://localhost:10073/findings/RabbitMQRedeliveryLoop?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders
              runbook_url: http://localhost:10073/runbooks/RabbitMQRedeliveryLoop
      - {eval_time: 11m, alertname: RabbitMQRedeliveryLoop}

  - name: a loop pages once across a new pod, and says since when
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_redelivery_loop{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 1x4 stale}
      - {series: 'poisonwatch_rabbitmq_redelivery_loop{broker_cluster="rabbit:15672", instance="b", vhost="/", queue="orders"}', values: _x6 0 0 1x10}
      - {series: 'poisonwatch_rabbitmq_redelivery_loop_since_timestamp_seconds{broker_cluster="rabbit:15672", instance="b", vhost="/", queue="orders"}', values: _x8 420x10}
      - {series: 'poisonwatch_rabbitmq_failing_queue_messages{broker_cluster="rabbit:15672", instance="b", vhost="/", queue="orders"}', values: _x8 52x10}
    promql_expr_test:
      - eval_time: 15m
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="RabbitMQRedeliveryLoop"}', value: 0}]
    alert_rule_test:
      - eval_time: 15m
        alertname: RabbitMQRedeliveryLoop
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders, severity: critical}
            exp_annotations:
              summary: RabbitMQ messages are delivered again and again without being settled.
              description: >-
                Queue "orders" in vhost "/" on rabbit:15672 has a likely loop, or many messages failing, since 1970-01-01
                00:07 UTC, and its depth is 52. Read its consumer's log; poisonwatch explain shows where a rejected message would go.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders'
              finding_url: http://localhost:10073/findings/RabbitMQRedeliveryLoop?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders
              runbook_url: http://localhost:10073/runbooks/RabbitMQRedeliveryLoop

  - name: a loop pages once through an outage, and ends afterwards if it stopped meanwhile
    interval: 1m
    input_series:
      - {series: 'poisonwatch_source_up{broker_cluster="rabbit:15672", instance="a", system="rabbitmq"}', values: 1x4 0x9 stale _x4 1x10}
      - {series: 'poisonwatch_rabbitmq_redelivery_loop{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 1x4 stale _x16 1x8}
      - {series: 'poisonwatch_rabbitmq_redelivery_loop{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="mended"}', values: 1x4 stale}
    promql_expr_test:
      - eval_time: 24m
        expr: max by (queue) (ALERTS_FOR_STATE{alertname="RabbitMQRedeliveryLoop"})
        exp_samples: [{labels: '{queue="orders"}', value: 0}, {labels: '{queue="mended"}', value: 0}]
      - eval_time: 26m
        expr: max by (queue) (ALERTS_FOR_STATE{alertname="RabbitMQRedeliveryLoop"})
        exp_samples: [{labels: '{queue="orders"}', value: 0}]

  - name: a missing exchange is a ticket after ten minutes
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_dead_letter_loss_risk{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders", reason="missing_exchange"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 9m30s, alertname: RabbitMQDeadLetterLossRisk}
      - eval_time: 10m
        alertname: RabbitMQDeadLetterLossRisk
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders, reason: missing_exchange, severity: warning}
            exp_annotations:
              summary: A RabbitMQ queue's dead letters would vanish.
              description: >-
                Queue "orders" in vhost "/" on rabbit:15672 loses the messages that fail: its dead-letter exchange does not
                exist.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders'
              finding_url: http://localhost:10073/findings/RabbitMQDeadLetterLossRisk?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders
              runbook_url: http://localhost:10073/runbooks/RabbitMQDeadLetterLossRisk

  - name: so is an exchange with no route
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_dead_letter_loss_risk{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders", reason="no_route"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 9m30s, alertname: RabbitMQDeadLetterLossRisk}
      - eval_time: 10m
        alertname: RabbitMQDeadLetterLossRisk
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders, reason: no_route, severity: warning}
            exp_annotations:
              summary: A RabbitMQ queue's dead letters would vanish.
              description: >-
                Queue "orders" in vhost "/" on rabbit:15672 loses the messages that fail: its dead-letter exchange routes them
                to no queue.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders'
              finding_url: http://localhost:10073/findings/RabbitMQDeadLetterLossRisk?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders
              runbook_url: http://localhost:10073/runbooks/RabbitMQDeadLetterLossRisk

  - name: a delivery limit is a ticket only after redeliveries on that queue
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_dead_letter_loss_risk{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders", reason="delivery_limit_without_exchange"}', values: 1x40}
      - {series: 'poisonwatch_rabbitmq_redeliveries_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: _x20 20x20}
      - {series: 'poisonwatch_rabbitmq_redeliveries_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="other"}', values: 20x40}
    alert_rule_test:
      - {eval_time: 29m30s, alertname: RabbitMQDeadLetterLossRisk}
      - eval_time: 30m
        alertname: RabbitMQDeadLetterLossRisk
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders, reason: delivery_limit_without_exchange, severity: warning}
            exp_annotations:
              summary: A RabbitMQ queue's dead letters would vanish.
              description: >-
                Queue "orders" in vhost "/" on rabbit:15672 loses the messages that fail: it has had redeliveries, and has a
                delivery limit but no dead-letter exchange.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders'
              finding_url: http://localhost:10073/findings/RabbitMQDeadLetterLossRisk?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders
              runbook_url: http://localhost:10073/runbooks/RabbitMQDeadLetterLossRisk

  - name: a loop counts as redeliveries
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_dead_letter_loss_risk{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders", reason="delivery_limit_without_exchange"}', values: 1x40}
      - {series: 'poisonwatch_rabbitmq_redelivery_loop{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 0x19 1 0x20}
    alert_rule_test:
      - {eval_time: 29m30s, alertname: RabbitMQDeadLetterLossRisk}
      - eval_time: 30m
        alertname: RabbitMQDeadLetterLossRisk
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders, reason: delivery_limit_without_exchange, severity: warning}
            exp_annotations:
              summary: A RabbitMQ queue's dead letters would vanish.
              description: >-
                Queue "orders" in vhost "/" on rabbit:15672 loses the messages that fail: it has had redeliveries, and has a
                delivery limit but no dead-letter exchange.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders'
              finding_url: http://localhost:10073/findings/RabbitMQDeadLetterLossRisk?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders
              runbook_url: http://localhost:10073/runbooks/RabbitMQDeadLetterLossRisk
