<<- $lost := "poisonwatch_rabbitmq_discarded_total" >>
- alert: RabbitMQMessagesLost
  expr: |
    max without (<< replica >>) (
      # The growth in a quarter of an hour, or the whole count of an exporter that has started since.
      << $lost >> - last_over_time(<< $lost >>[1h] offset 15m) >= 0 or << $lost >>
    ) > 0
  keep_firing_for: 1h
  annotations:
    description: >-
      << template "queue" >> deleted {{ printf "%.0f" $value }} of its messages within 15 minutes.
      They were rejected or passed the delivery limit, and no dead-letter route kept them. poisonwatch explain prints the commands that add one.
