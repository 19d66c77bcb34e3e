expr: min without (<< replica >>) (last_over_time(poisonwatch_source_state_saved[2m])) == 0
annotations:
  description: >-
    An exporter cannot write the state file of the {{ $labels.system }} cluster {{ $labels.broker_cluster }}.
    Its status page has the cause. Give --storage.path a folder that it may write.
