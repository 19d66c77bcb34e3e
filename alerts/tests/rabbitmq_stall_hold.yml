rule_files: [../rabbitmq.rules.yml]
evaluation_interval: 30s
tests:
  - name: a page stands through a new exporter, until that one sees a message settled
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_stall_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders", cause="blocked"}', values: 1x4 stale}
      - {series: 'poisonwatch_rabbitmq_queue_stalled{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 1x4 stale}
      - {series: 'poisonwatch_source_complete{broker_cluster="rabbit:15672", instance="a", system="rabbitmq"}', values: 1x4 stale}
      - {series: 'poisonwatch_source_complete{broker_cluster="rabbit:15672", instance="b", system="rabbitmq"}', values: _x15 1x30}
      - {series: 'poisonwatch_rabbitmq_queue_stalled{broker_cluster="rabbit:15672", instance="b", vhost="/", queue="orders"}', values: _x15 0x4 1x14 0x10}
      - {series: 'poisonwatch_rabbitmq_stall_info{broker_cluster="rabbit:15672", instance="b", vhost="/", queue="orders", cause="slow"}', values: _x20 1x14 stale}
      - {series: 'poisonwatch_rabbitmq_queue_waiting_messages{broker_cluster="rabbit:15672", instance="b", vhost="/", queue="orders"}', values: _x15 430x19 stale}
    alert_rule_test:
      - {eval_time: 37m, alertname: RabbitMQQueueStalled}
    promql_expr_test:
      - eval_time: 34m15s
        expr: sum(count_over_time(ALERTS{alertname=~"RabbitMQQueueStalled", alertstate="firing"}[30m]))
        exp_samples: [{labels: "{}", value: 60}]

  - name: a page stands while its queue cannot be read, and ends when the queue proves to be gone
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_stall_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders", cause="down"}', values: 1x4 stale}
      - {series: 'poisonwatch_rabbitmq_queue_stalled{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 1x4 stale}
      - {series: 'poisonwatch_source_complete{broker_cluster="rabbit:15672", instance="a", system="rabbitmq"}', values: 1x4 0x29 1x10}
    alert_rule_test:
      - {eval_time: 37m, alertname: RabbitMQQueueStalled}
    promql_expr_test:
      - eval_time: 34m15s
        expr: sum(count_over_time(ALERTS{alertname=~"RabbitMQQueueStalled", alertstate="firing"}[30m]))
        exp_samples: [{labels: "{}", value: 60}]

  - name: a recovery ends the page in a cluster that is never fully read
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_stall_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders", cause="blocked"}', values: 1x4 stale}
      - {series: 'poisonwatch_rabbitmq_queue_stalled{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 1x4 0x10}
      - {series: 'poisonwatch_source_complete{broker_cluster="rabbit:15672", instance="a", system="rabbitmq"}', values: 0x15}
    alert_rule_test:
      - {eval_time: 7m, alertname: RabbitMQQueueStalled}

  - name: a page stays a page when the consumer is stopped
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_stall_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders", cause="crash_loop"}', values: 1x4 stale}
      - {series: 'poisonwatch_rabbitmq_stall_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders", cause="no_consumer"}', values: _x5 1x130}
      - {series: 'poisonwatch_rabbitmq_queue_waiting_messages{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 1x135}
    alert_rule_test:
      - {eval_time: 130m, alertname: RabbitMQConsumerStopped}
    promql_expr_test:
      - eval_time: 130m15s
        expr: sum(count_over_time(ALERTS{alertname=~"RabbitMQQueueStalled", alertstate="firing"}[30m]))
        exp_samples: [{labels: "{}", value: 60}]

  - name: a new exporter does not restart a stopped consumer's two hours
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_stall_info{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders", cause="no_consumer"}', values: 1x59 stale}
      - {series: 'poisonwatch_rabbitmq_queue_waiting_messages{broker_cluster="rabbit:15672", instance="b", vhost="/", queue="orders"}', values: _x61 7x70}
      - {series: 'poisonwatch_rabbitmq_stall_info{broker_cluster="rabbit:15672", instance="b", vhost="/", queue="orders", cause="no_consumer"}', values: _x66 1x65}
      - {series: 'poisonwatch_rabbitmq_queue_stalled{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 1x59 stale}
    promql_expr_test:
      - eval_time: 2h15s
        expr: sum(count_over_time(ALERTS{alertname=~"RabbitMQConsumerStopped", alertstate="firing"}[1h]))
        exp_samples: [{labels: "{}", value: 1}]

  - name: one poll without the queue does not restart the wait for a loop
    interval: 1m
    input_series:
      - {series: 'poisonwatch_rabbitmq_redelivery_loop{broker_cluster="rabbit:15672", instance="a", vhost="/", queue="orders"}', values: 0 1 stale 1x5}
      - {series: 'poisonwatch_source_complete{broker_cluster="rabbit:15672", instance="a", system="rabbitmq"}', values: 1 1 0 1x5}
    promql_expr_test:
      - eval_time: 2m15s
        expr: sum(count_over_time(ALERTS{alertname=~"RabbitMQRedeliveryLoop", alertstate="firing"}[2m]))
        exp_samples: [{labels: "{}", value: 1}]
