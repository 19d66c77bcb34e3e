- alert: RabbitMQDeadLettersHeld
  expr: |
    # last_over_time, so that a poll which cannot read the queue does not restart the wait.
    max without (<< replica >>) (last_over_time(poisonwatch_rabbitmq_dead_letters_held[2m])) > 0
  for: 10m
  keep_firing_for: 3m
  annotations:
    description: >-
      << template "queue" >> cannot forward {{ printf "%.0f" $value }} of its dead letters, and holds them.
      Its dead-letter exchange is missing or routes to no queue, or the target is full or down. None is lost yet.
