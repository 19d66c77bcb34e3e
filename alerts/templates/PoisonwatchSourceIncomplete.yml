expr: |
  max without (<< replica >>) (poisonwatch_source_complete) == 0
  unless max without (<< replica >>) (poisonwatch_source_up) == 0
keep_firing_for: 3m
annotations:
  description: >-
    Part of the {{ $labels.system }} cluster {{ $labels.broker_cluster }} cannot be read, and an incident there would not alert.
    poisonwatch check names the part, and the permission or repair that it needs.
