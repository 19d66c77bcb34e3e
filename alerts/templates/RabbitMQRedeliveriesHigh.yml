<<- $returned := "poisonwatch_rabbitmq_returned_total" >>
<<- $settled := "poisonwatch_rabbitmq_settled_total" >>
- alert: RabbitMQRedeliveriesHigh
  expr: |
    # last_over_time, so that a poll which cannot read the queue does not restart the wait.
    max without (<< replica >>) (
      last_over_time(<< $returned >>[2m]) - min_over_time(<< $returned >>[5m]) >= 3
        >= << threshold "redelivery-share" >> * (last_over_time(<< $settled >>[2m]) - min_over_time(<< $settled >>[5m]))
      # Messages came back in the five minutes before as well, so it is not one deploy.
      and min_over_time(<< $returned >>[5m]) - min_over_time(<< $returned >>[10m]) >= 3
    )
    unless on (<< same >>) poisonwatch_rabbitmq_redelivery_loop == 1
    unless on (<< same >>) poisonwatch_rabbitmq_stall_info{cause="crash_loop"}
  for: 10m
  keep_firing_for: 3m
  annotations:
    description: >-
      << template "queue" >> keeps getting messages back: {{ printf "%.0f" $value }} times in the last 5 minutes.
      One message may be in a slow loop, or many may each fail once. The consumer's log tells which.
