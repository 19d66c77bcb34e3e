rule_files: [../rabbitmq.rules.yml]
evaluation_interval: 30s
tests:
  - name: all of five messages a second fail
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_failed_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 75+300x20}
      - {series: 'poisonwatch_rabbitmq_handled_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 9000+300x20}
      - {series: 'poisonwatch_rabbitmq_failing_queue_messages{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 12x20}
      - {series: 'poisonwatch_rabbitmq_error_queue_source_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="audit.dlq", source_queue="audit"}', values: 1x20}
      - {series: 'poisonwatch_rabbitmq_error_queue_surge_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="audit.dlq", exception="a.Unrelated", blames="unknown"}', values: 1x20}
      - {series: 'poisonwatch_rabbitmq_error_queue_source_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq", source_queue="orders"}', values: 1x20}
      - {series: 'poisonwatch_rabbitmq_error_queue_surge_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders.dlq", exception="a.BadDate", blames="unknown"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: RabbitMQAllMessagesFailing}
      - eval_time: 7m
        alertname: RabbitMQAllMessagesFailing
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders, severity: critical}
            exp_annotations:
              summary: Nearly every message of a RabbitMQ queue fails.
              description: >-
                Queue "orders" in vhost "/" on rabbit:15672 fails 100% of its messages, since about 1970-01-01 00:00 UTC, and its depth is 12.
                The commonest exception of the first messages in error queue "orders.dlq" is a.BadDate. No single message is at fault: look
                for a new release or a failed dependency, and stop the consumer so that the rest can wait.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders'
              finding_url: http://localhost:10073/findings/RabbitMQAllMessagesFailing?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders
              runbook_url: http://localhost:10073/runbooks/RabbitMQAllMessagesFailing

  - name: one bad batch in a quiet queue is neither a page nor a ticket
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_failed_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 10 300 600x30}
      - {series: 'poisonwatch_rabbitmq_handled_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 10 300 600x30}
    promql_expr_test:
      - eval_time: 30m
        expr: sum(count_over_time(ALERTS{alertname=~"RabbitMQAllMessagesFailing|RabbitMQDeadLetterShareHigh", alertstate="firing"}[1h]))
        exp_samples: []

  - name: one in ten fails
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_failed_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 1+30x30}
      - {series: 'poisonwatch_rabbitmq_handled_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 9000+300x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: RabbitMQDeadLetterShareHigh}
      - eval_time: 18m
        alertname: RabbitMQDeadLetterShareHigh
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders, severity: warning}
            exp_annotations:
              summary: A large share of a RabbitMQ queue's messages fail.
              description: >-
                Queue "orders" in vhost "/" on rabbit:15672 fails 10% of its messages. poisonwatch explain shows where they
                go.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders'
              finding_url: http://localhost:10073/findings/RabbitMQDeadLetterShareHigh?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders
              runbook_url: http://localhost:10073/runbooks/RabbitMQDeadLetterShareHigh
      - {eval_time: 30m, alertname: RabbitMQAllMessagesFailing}

  - name: one in twenty-five fails
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_failed_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 1+12x30}
      - {series: 'poisonwatch_rabbitmq_handled_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 9000+300x30}
    alert_rule_test:
      - {eval_time: 30m, alertname: RabbitMQDeadLetterShareHigh}

  - name: one turn a second among ten good messages
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_returned_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 1+60x17 1021x20}
      - {series: 'poisonwatch_rabbitmq_settled_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 9000+600x38}
    alert_rule_test:
      - {eval_time: 14m, alertname: RabbitMQRedeliveriesHigh}
      - eval_time: 17m30s # between two samples, so that Prometheus 2 and 3 see the same five minutes
        alertname: RabbitMQRedeliveriesHigh
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders, severity: warning}
            exp_annotations:
              summary: Messages keep coming back to a RabbitMQ queue, while others are settled.
              description: >-
                Queue "orders" in vhost "/" on rabbit:15672 keeps getting messages back: 240 times in the last 5 minutes. One
                message may be in a slow loop, or many may each fail once. The consumer's log tells which.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders'
              finding_url: http://localhost:10073/findings/RabbitMQRedeliveriesHigh?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders
              runbook_url: http://localhost:10073/runbooks/RabbitMQRedeliveriesHigh
      - {eval_time: 30m, alertname: RabbitMQRedeliveriesHigh}

  - name: a deploy of five minutes is no ticket
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_returned_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 250+500x5 2750x30}
      - {series: 'poisonwatch_rabbitmq_settled_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 0+100x36}
    promql_expr_test:
      - eval_time: 35m
        expr: sum(count_over_time(ALERTS{alertname=~"RabbitMQRedeliveriesHigh", alertstate="firing"}[1h]))
        exp_samples: []

  - name: one retry in a hundred is no ticket
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_returned_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 1+6x30}
      - {series: 'poisonwatch_rabbitmq_settled_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 0+600x30}
    alert_rule_test:
      - {eval_time: 30m, alertname: RabbitMQRedeliveriesHigh}

  - name: a loop that pages is no ticket
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_returned_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 1+6000x30}
      - {series: 'poisonwatch_rabbitmq_settled_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 0x30}
      - {series: 'poisonwatch_rabbitmq_redelivery_loop{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 30m, alertname: RabbitMQRedeliveriesHigh}

  - name: a loss is a ticket at once, with its count, and ends after an hour and a quarter
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_discarded_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 5x99 1444x90}
    alert_rule_test:
      - {eval_time: 99m, alertname: RabbitMQMessagesLost}
      - eval_time: 100m
        alertname: RabbitMQMessagesLost
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders, severity: warning}
            exp_annotations:
              summary: A RabbitMQ queue has deleted messages that failed.
              description: >-
                Queue "orders" in vhost "/" on rabbit:15672 deleted 1439 of its messages within 15 minutes. They were
                rejected or passed the delivery limit, and no dead-letter route kept them. poisonwatch explain prints the
                commands that add one.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders'
              finding_url: http://localhost:10073/findings/RabbitMQMessagesLost?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders
              runbook_url: http://localhost:10073/runbooks/RabbitMQMessagesLost
      - {eval_time: 177m, alertname: RabbitMQMessagesLost}

  - name: a queue that loses nothing
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_discarded_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 0x30}
    promql_expr_test:
      - eval_time: 30m
        expr: sum(count_over_time(ALERTS{alertname=~"RabbitMQMessagesLost", alertstate="firing"}[1h]))
        exp_samples: []

  - name: dead letters that are held for ten minutes
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_dead_letters_held{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 857x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: RabbitMQDeadLettersHeld}
      - eval_time: 10m
        alertname: RabbitMQDeadLettersHeld
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders, severity: warning}
            exp_annotations:
              summary: A RabbitMQ queue cannot forward its dead letters.
              description: >-
                Queue "orders" in vhost "/" on rabbit:15672 cannot forward 857 of its dead letters, and holds them. Its
                dead-letter exchange is missing or routes to no queue, or the target is full or down. None is lost yet.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders'
              finding_url: http://localhost:10073/findings/RabbitMQDeadLettersHeld?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders
              runbook_url: http://localhost:10073/runbooks/RabbitMQDeadLettersHeld

  - name: three dead letters
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_dead_letters_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 0x4 3x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: RabbitMQDeadLettersArriving}
      - eval_time: 6m
        alertname: RabbitMQDeadLettersArriving
        exp_alerts:
          - exp_labels: {broker_cluster: "rabbit:15672", vhost: "/", queue: orders, severity: info}
            exp_annotations:
              summary: Messages have arrived in a RabbitMQ error queue.
              description: >-
                Error queue "orders" in vhost "/" on rabbit:15672 received messages in the last 15 minutes, up to 3 a minute.
              command: poisonwatch explain --rabbitmq.url=http://rabbit:15672 --vhost='/' --queue='orders'
              finding_url: http://localhost:10073/findings/RabbitMQDeadLettersArriving?broker_cluster=rabbit%3A15672&vhost=%2F&queue=orders
              runbook_url: http://localhost:10073/runbooks/RabbitMQDeadLettersArriving
      - {eval_time: 22m, alertname: RabbitMQDeadLettersArriving}

  - name: a poll that cannot read the queue restarts no ticket's wait
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_error_queue_messages{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 1+10x19 stale 211+10x10}
      - {series: 'poisonwatch_rabbitmq_returned_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 1+60x11 stale 781+60x20}
      - {series: 'poisonwatch_rabbitmq_settled_total{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 0+600x11 stale 7800+600x20}
    promql_expr_test:
      - eval_time: 20m
        expr: count(ALERTS{alertname="RabbitMQRedeliveriesHigh", alertstate="firing"})
        exp_samples: [{labels: "{}", value: 1}]
      - eval_time: 26m
        expr: count(ALERTS{alertname="RabbitMQErrorQueueGrowing", alertstate="firing"})
        exp_samples: [{labels: "{}", value: 1}]
