- alert: RabbitMQDeadLetterLossRisk
  expr: |
    max without (<< replica >>) (poisonwatch_rabbitmq_dead_letter_loss_risk{reason!="delivery_limit_without_exchange"}) == 1
    or
    # From 4.0 this is every quorum queue's default, so it counts only where messages do come back.
    max without (<< replica >>) (poisonwatch_rabbitmq_dead_letter_loss_risk) == 1
    and ignoring (reason, << replica >>) (
      max_over_time(poisonwatch_rabbitmq_redeliveries_total[1h]) > 0 or max_over_time(poisonwatch_rabbitmq_redelivery_loop[1h]) == 1
    )
  for: 10m
  keep_firing_for: 3m
  annotations:
    description: >-
      Queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }} loses the messages that fail:
      {{ if eq $labels.reason "missing_exchange" }}its dead-letter exchange does not exist
      {{- else if eq $labels.reason "no_route" }}its dead-letter exchange routes them to no queue
      {{- else }}it has had redeliveries, and has a delivery limit but no dead-letter exchange{{ end }}.
