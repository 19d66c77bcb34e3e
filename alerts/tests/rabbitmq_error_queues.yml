rule_files: [../rabbitmq.rules.yml]
evaluation_interval: 1m
tests:
  - name: an unbounded queue is a ticket once it has held messages for ten minutes, until it is bounded
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_error_queue_messages{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq"}', values: 0x19 3x30}
      - {series: 'poisonwatch_rabbitmq_error_queue_unbounded{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq"}', values: 1x34 0x15}
      - {series: 'poisonwatch_rabbitmq_error_queue_messages{broker_cluster="rabbit:15672", instance="b", vhost="/", queue="orders.dlq"}', values: 0x19 3x30}
      - {series: 'poisonwatch_rabbitmq_error_queue_unbounded{broker_cluster="rabbit:15672", instance="b", vhost="/", queue="orders.dlq"}', values: 1x34 0x15}
    alert_rule_test:
      - {eval_time: 29m, alertname: RabbitMQErrorQueueUnbounded}
      - eval_time: 30m
        alertname: RabbitMQErrorQueueUnbounded
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders.dlq, severity: warning}
            exp_annotations:
              summary: A RabbitMQ error queue holds messages and has no limit.
              description: >-
                Error queue "orders.dlq" in vhost "/" on rabbit:15672 has a depth of 3, and nothing stops it from filling the
                disk. poisonwatch explain prints the policy that bounds it.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders.dlq'
              finding_url: http://localhost:10073/findings/RabbitMQErrorQueueUnbounded?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders.dlq
              runbook_url: http://localhost:10073/runbooks/RabbitMQErrorQueueUnbounded
      - {eval_time: 38m, alertname: RabbitMQErrorQueueUnbounded}

  - name: a bounded queue, and one whose limits are unknown, are quiet
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_error_queue_messages{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq"}', values: 500x30}
      - {series: 'poisonwatch_rabbitmq_error_queue_unbounded{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq"}', values: 0x30}
      - {series: 'poisonwatch_rabbitmq_error_queue_messages{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="new.dlq"}', values: 500x30}
    promql_expr_test:
      - eval_time: 30m
        expr: count(count_over_time(ALERTS{alertstate="firing"}[30m]))

  - name: a leak of one a minute is a ticket
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_error_queue_messages{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq"}', values: 100+1x40}
    alert_rule_test:
      - {eval_time: 24m, alertname: RabbitMQErrorQueueGrowing}
      - eval_time: 25m
        alertname: RabbitMQErrorQueueGrowing
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders.dlq, severity: warning}
            exp_annotations:
              summary: A RabbitMQ error queue keeps growing.
              description: >-
                Error queue "orders.dlq" in vhost "/" on rabbit:15672 keeps growing, by 10 messages in the last 10 minutes.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders.dlq'
              finding_url: http://localhost:10073/findings/RabbitMQErrorQueueGrowing?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders.dlq
              runbook_url: http://localhost:10073/runbooks/RabbitMQErrorQueueGrowing

  - name: one burst is not growth
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_error_queue_messages{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq"}', values: 0x14 600x40}
    promql_expr_test:
      - eval_time: 50m
        expr: count(count_over_time(ALERTS{alertstate="firing"}[50m]))

  - name: a stack trace on a small body is heavy
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_error_queue_bytes_per_message{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq", part="body"}', values: 8x20}
      - {series: 'poisonwatch_rabbitmq_error_queue_bytes_per_message{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq", part="headers"}', values: 1688x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: RabbitMQErrorQueueHeavyMessages}
      - eval_time: 10m
        alertname: RabbitMQErrorQueueHeavyMessages
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders.dlq, severity: info}
            exp_annotations:
              summary: The messages in a RabbitMQ error queue are heavy, likely with stack traces.
              description: >-
                Messages in error queue "orders.dlq" in vhost "/" on rabbit:15672 weigh at least 1.648kiB each. The broker's
                byte figures and byte limits may leave headers out.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders.dlq'
              finding_url: http://localhost:10073/findings/RabbitMQErrorQueueHeavyMessages?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders.dlq
              runbook_url: http://localhost:10073/runbooks/RabbitMQErrorQueueHeavyMessages

  - name: so is a trace that the broker counts, or one inside the body, but not an ordinary body
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_error_queue_bytes_per_message{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="counted", part="all"}', values: 1696x20}
      - {series: 'poisonwatch_rabbitmq_error_queue_bytes_per_message{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="wrapped", part="body"}', values: 20000x20}
      - {series: 'poisonwatch_rabbitmq_error_queue_bytes_per_message{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq", part="body"}', values: 4000x20}
      - {series: 'poisonwatch_rabbitmq_error_queue_bytes_per_message{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq", part="headers"}', values: 300x20}
    promql_expr_test:
      - eval_time: 10m
        expr: count by (queue) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{queue="counted"}', value: 1}, {labels: '{queue="wrapped"}', value: 1}]

  - name: a full queue is a ticket after five minutes
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_error_queue_messages{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq"}', values: 500x20}
      - {series: 'poisonwatch_rabbitmq_error_queue_full{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq"}', values: _x2 1x10 stale}
    alert_rule_test:
      - {eval_time: 6m, alertname: RabbitMQErrorQueueFull}
      - eval_time: 7m
        alertname: RabbitMQErrorQueueFull
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders.dlq, severity: warning}
            exp_annotations:
              summary: A RabbitMQ error queue is full, and drops a message for each that arrives.
              description: >-
                Error queue "orders.dlq" in vhost "/" on rabbit:15672 is at its limit, with a depth of 500. Each new failure
                now loses a message.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders.dlq'
              finding_url: http://localhost:10073/findings/RabbitMQErrorQueueFull?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders.dlq
              runbook_url: http://localhost:10073/runbooks/RabbitMQErrorQueueFull
      - {eval_time: 16m, alertname: RabbitMQErrorQueueFull}

  - name: a disk that fills within four hours pages, although unsampled headers hide nine tenths of the queue
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_node_disk_free_bytes{broker_cluster="rabbit:15672", instance="a", broker_node="rabbit@a"}', values: 8210e6-60e6x60}
      - {series: 'poisonwatch_rabbitmq_node_disk_free_limit_bytes{broker_cluster="rabbit:15672", instance="a", broker_node="rabbit@a"}', values: 50e6x60}
      - {series: 'poisonwatch_rabbitmq_error_queue_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq", type="classic", found_by="name", broker_node="rabbit@a"}', values: 1x60}
      - {series: 'poisonwatch_rabbitmq_error_queue_estimated_bytes{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq"}', values: 0+6e6x60}
    alert_rule_test:
      - {eval_time: 15m, alertname: RabbitMQErrorQueueFillingDisk}
      - eval_time: 16m
        alertname: RabbitMQErrorQueueFillingDisk
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders.dlq, severity: critical}
            exp_annotations:
              summary: A RabbitMQ error queue is filling the broker's disk.
              description: >-
                Error queue "orders.dlq" in vhost "/" on rabbit:15672 is filling its node's disk, which reaches its limit in
                about 2h 0m 0s. At the limit the cluster blocks every publisher. poisonwatch explain prints the policy that
                bounds the queue.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders.dlq'
              finding_url: http://localhost:10073/findings/RabbitMQErrorQueueFillingDisk?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders.dlq
              runbook_url: http://localhost:10073/runbooks/RabbitMQErrorQueueFillingDisk

  - name: the page goes on when the limit has stopped the publishers
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_node_disk_free_bytes{broker_cluster="rabbit:15672", instance="a", broker_node="rabbit@a"}', values: 1250e6-60e6x20 50e6x39}
      - {series: 'poisonwatch_rabbitmq_node_disk_free_limit_bytes{broker_cluster="rabbit:15672", instance="a", broker_node="rabbit@a"}', values: 50e6x60}
      - {series: 'poisonwatch_rabbitmq_error_queue_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq", type="classic", found_by="name", broker_node="rabbit@a"}', values: 1x60}
      - {series: 'poisonwatch_rabbitmq_error_queue_estimated_bytes{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq"}', values: 0+6e6x20 120e6x39}
    promql_expr_test:
      - eval_time: 55m
        expr: max by (alertname) (ALERTS_FOR_STATE)
        exp_samples: [{labels: '{alertname="RabbitMQErrorQueueFillingDisk"}', value: 60}]
    alert_rule_test:
      - eval_time: 55m
        alertname: RabbitMQErrorQueueFillingDisk
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders.dlq, severity: critical}
            exp_annotations:
              summary: A RabbitMQ error queue is filling the broker's disk.
              description: >-
                Error queue "orders.dlq" in vhost "/" on rabbit:15672 is filling its node's disk, which has reached its limit.
                At the limit the cluster blocks every publisher. poisonwatch explain prints the policy that bounds the queue.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders.dlq'
              finding_url: http://localhost:10073/findings/RabbitMQErrorQueueFillingDisk?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders.dlq
              runbook_url: http://localhost:10073/runbooks/RabbitMQErrorQueueFillingDisk

  - name: a disk that will last for days does not page
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_node_disk_free_bytes{broker_cluster="rabbit:15672", instance="a", broker_node="rabbit@a"}', values: 500e9-60e6x60}
      - {series: 'poisonwatch_rabbitmq_node_disk_free_limit_bytes{broker_cluster="rabbit:15672", instance="a", broker_node="rabbit@a"}', values: 50e6x60}
      - {series: 'poisonwatch_rabbitmq_error_queue_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq", type="classic", found_by="name", broker_node="rabbit@a"}', values: 1x60}
      - {series: 'poisonwatch_rabbitmq_error_queue_estimated_bytes{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq"}', values: 0+60e6x60}
    promql_expr_test:
      - eval_time: 50m
        expr: count(count_over_time(ALERTS{alertstate="firing"}[50m]))

  - name: a disk that something else fills does not page
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_node_disk_free_bytes{broker_cluster="rabbit:15672", instance="a", broker_node="rabbit@a"}', values: 8210e6-60e6x60}
      - {series: 'poisonwatch_rabbitmq_node_disk_free_limit_bytes{broker_cluster="rabbit:15672", instance="a", broker_node="rabbit@a"}', values: 50e6x60}
      - {series: 'poisonwatch_rabbitmq_error_queue_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq", type="classic", found_by="name", broker_node="rabbit@a"}', values: 1x60}
      - {series: 'poisonwatch_rabbitmq_error_queue_estimated_bytes{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq"}', values: 0+1000x60}
    promql_expr_test:
      - eval_time: 50m
        expr: count(count_over_time(ALERTS{alertstate="firing"}[50m]))

  - name: one burst on a small disk does not page
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_node_disk_free_bytes{broker_cluster="rabbit:15672", instance="a", broker_node="rabbit@a"}', values: 900e6x19 600e6x40}
      - {series: 'poisonwatch_rabbitmq_node_disk_free_limit_bytes{broker_cluster="rabbit:15672", instance="a", broker_node="rabbit@a"}', values: 50e6x60}
      - {series: 'poisonwatch_rabbitmq_error_queue_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq", type="classic", found_by="name", broker_node="rabbit@a"}', values: 1x60}
      - {series: 'poisonwatch_rabbitmq_error_queue_estimated_bytes{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq"}', values: 0x19 300e6x40}
    promql_expr_test:
      - eval_time: 55m
        expr: count(count_over_time(ALERTS{alertstate="firing"}[55m]))
