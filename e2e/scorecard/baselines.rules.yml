# The two rules that people use for Kafka today, scored beside ours. They read the lag and the commit that any exporter
# gives, and get about the time that our own page takes. Their severity keeps them out of the notifications.
groups:
  - name: baselines
    interval: 30s
    rules:
      - alert: BaselineLag
        expr: poisonwatch_kafka_lag_records > 100 and poisonwatch_kafka_committed_offset
        for: 3m
        labels: {severity: info}
      - alert: BaselineUnchanged
        expr: poisonwatch_kafka_lag_records > 0 and changes(poisonwatch_kafka_committed_offset[2m]) == 0
        for: 1m
        labels: {severity: info}
