# No keep_firing_for: this alert inhibits others, and Alertmanager drops a resolution that is inhibited.
expr: |
  (
    # A poll loop that has not succeeded for 15 minutes is down, whatever its last result.
    max without (<< replica >>) (
      0 * (time() - poisonwatch_source_last_success_timestamp_seconds > 900) or poisonwatch_source_up
    )
    # While the exporter restarts, its last word stands.
    or max without (<< replica >>) (last_over_time(poisonwatch_source_up[4m]))
  ) == 0
annotations:
  description: >-
    No exporter can read the {{ $labels.system }} cluster {{ $labels.broker_cluster }}
    {{- with printf "max(max_over_time(poisonwatch_source_last_success_timestamp_seconds{broker_cluster=%q,system=%q}[1d]))" $labels.broker_cluster $labels.system | query }}, last reached at {{ (first . | value | toTime).Format "2006-01-02 15:04 MST" }}{{ end }}.
    Either it is down, or nothing in it is being watched. poisonwatch check names the cause.
