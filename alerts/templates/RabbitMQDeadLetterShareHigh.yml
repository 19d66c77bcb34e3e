<<- $failed := "poisonwatch_rabbitmq_failed_total" >>
<<- $handled := "poisonwatch_rabbitmq_handled_total" >>
- alert: RabbitMQDeadLetterShareHigh
  expr: |
    # last_over_time, so that a poll which cannot read the queue does not restart the wait.
    max without (<< replica >>) (
      clamp_max((last_over_time(<< $failed >>[2m]) - min_over_time(<< $failed >>[5m]) >= 3) / (last_over_time(<< $handled >>[2m]) - min_over_time(<< $handled >>[5m]) > 0), 1)
        >= << threshold "dead-letter-share" >>
      # Messages failed in the five minutes before as well, so it is not one burst.
      and min_over_time(<< $failed >>[5m]) - min_over_time(<< $failed >>[10m]) >= 3
    )
  for: 10m
  keep_firing_for: 3m
  annotations:
    description: >-
      << template "queue" >> fails {{ humanizePercentage $value }} of its messages.
      poisonwatch explain shows where they go.
