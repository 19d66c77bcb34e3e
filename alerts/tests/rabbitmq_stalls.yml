rule_files: [../rabbitmq.rules.yml]
evaluation_interval: 30s
tests:
  - name: a slow consumer pages only once it is blocked, and the page ends with the stall
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_stall_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders", cause="slow"}', values: 1x9 stale}
      - {series: 'poisonwatch_rabbitmq_stall_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders", cause="blocked"}', values: _x10 1x4 stale}
      - {series: 'poisonwatch_rabbitmq_queue_stalled{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 1x14 0x10}
      - {series: 'poisonwatch_rabbitmq_queue_waiting_messages{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 430x14 stale}
      - {series: 'poisonwatch_rabbitmq_stall_since_timestamp_seconds{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 60x14 stale}
      - {series: 'poisonwatch_source_complete{broker_cluster="rabbit:15672", instance="a", system="rabbitmq"}', values: 1x25}
    alert_rule_test:
      - {eval_time: 10m30s, alertname: RabbitMQQueueStalled}
      - eval_time: 11m
        alertname: RabbitMQQueueStalled
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders, severity: critical}
            exp_annotations:
              summary: Messages wait in a RabbitMQ queue, and its consumers settle none.
              description: >-
                Queue "orders" in vhost "/" on rabbit:15672 has settled no message since 1970-01-01 00:01 UTC, and its depth
                is 430. Its consumers hold messages and do not finish them: take a thread dump, and check what they call. If
                one message is at fault, poisonwatch explain prints the commands that park it.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders'
              finding_url: http://localhost:10073/findings/RabbitMQQueueStalled?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders
              runbook_url: http://localhost:10073/runbooks/RabbitMQQueueStalled
      - {eval_time: 17m, alertname: RabbitMQQueueStalled}

  - name: a crash loop
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_stall_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders", cause="crash_loop"}', values: 1x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: RabbitMQQueueStalled
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders, severity: critical}
            exp_annotations:
              summary: Messages wait in a RabbitMQ queue, and its consumers settle none.
              description: >-
                Queue "orders" in vhost "/" on rabbit:15672 has settled no message. Its consumers keep taking messages and
                giving them back: read their log from before the last restart. If one message is at fault, poisonwatch
                explain prints the commands that park it.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders'
              finding_url: http://localhost:10073/findings/RabbitMQQueueStalled?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders
              runbook_url: http://localhost:10073/runbooks/RabbitMQQueueStalled

  - name: a stopped consumer is a ticket after two hours, and no page
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_stall_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders", cause="no_consumer"}', values: 1x130}
      - {series: 'poisonwatch_rabbitmq_queue_waiting_messages{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 7x130}
      - {series: 'poisonwatch_rabbitmq_stall_since_timestamp_seconds{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 60x130}
    alert_rule_test:
      - {eval_time: 119m, alertname: RabbitMQConsumerStopped}
      - eval_time: 2h
        alertname: RabbitMQConsumerStopped
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders, severity: warning}
            exp_annotations:
              summary: A RabbitMQ queue's consumer has stopped, and messages wait for it.
              description: >-
                Queue "orders" in vhost "/" on rabbit:15672 has lost its consumer. Messages have waited since 1970-01-01
                00:01 UTC, and its depth is 7. If nobody stopped the consumer, read the end of its log.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders'
              finding_url: http://localhost:10073/findings/RabbitMQConsumerStopped?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders
              runbook_url: http://localhost:10073/runbooks/RabbitMQConsumerStopped
      - {eval_time: 2h, alertname: RabbitMQQueueStalled}

  - name: queues that stop together are said to, and a slow one is not counted
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_stall_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders", cause="down"}', values: 1x5}
      - {series: 'poisonwatch_rabbitmq_stall_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="mail", cause="down"}', values: 1x5}
      - {series: 'poisonwatch_rabbitmq_stall_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="reports", cause="slow"}', values: 1x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: RabbitMQQueueStalled
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders, severity: critical}
            exp_annotations:
              summary: Messages wait in a RabbitMQ queue, and its consumers settle none.
              description: >-
                Queue "orders" in vhost "/" on rabbit:15672 has settled no message. It has no consumer: start one. If one message
                is at fault, poisonwatch explain prints the commands that park it. 2 queues are stuck on this cluster: look
                for a consumer or a dependency that they share.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders'
              finding_url: http://localhost:10073/findings/RabbitMQQueueStalled?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders
              runbook_url: http://localhost:10073/runbooks/RabbitMQQueueStalled
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: mail, severity: critical}
            exp_annotations:
              summary: Messages wait in a RabbitMQ queue, and its consumers settle none.
              description: >-
                Queue "mail" in vhost "/" on rabbit:15672 has settled no message. It has no consumer: start one. If one message
                is at fault, poisonwatch explain prints the commands that park it. 2 queues are stuck on this cluster: look
                for a consumer or a dependency that they share.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='mail'
              finding_url: http://localhost:10073/findings/RabbitMQQueueStalled?broker_cluster=rabbit%3A15672&vhost=%2F&queue=mail
              runbook_url: http://localhost:10073/runbooks/RabbitMQQueueStalled
