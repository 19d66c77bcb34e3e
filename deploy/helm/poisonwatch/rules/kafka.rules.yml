groups:
  # A comment such as "# --flag" marks a value that `poisonwatch rules --flag` changes.
  - name: poisonwatch-kafka-stalls
    interval: 30s
    rules:
      # A new exporter needs stall-after to find a stall again, and a blind one cannot.
      # So this rule remembers the offset until there is evidence that the stall is over.
      - record: poisonwatch:kafka_stall_offset:held
        expr: |
          max without (instance, pod) (poisonwatch_kafka_stall_offset)
          or
          # Records still wait at that offset.
          poisonwatch:kafka_stall_offset:held == max without (instance, pod) (poisonwatch_kafka_waiting_offset)
          or
          # Nobody can tell, but an exporter has watched the cluster in the last two hours.
          (
            poisonwatch:kafka_stall_offset:held
            unless max without (instance, pod) (poisonwatch_kafka_waiting_offset)
            unless poisonwatch:kafka_stall_offset:held < max without (instance, pod) (poisonwatch_kafka_committed_offset)
            unless ignoring (consumergroup, topic, partition, instance, pod) poisonwatch_kafka_groups_complete == 1
          )
          and ignoring (consumergroup, topic, partition, instance, pod) last_over_time(poisonwatch_kafka_groups_complete[2h])

      # A page stays a page while its offset stands, whatever cause a new exporter gives it.
      - record: poisonwatch:kafka_stall_offset:paged
        expr: |
          poisonwatch:kafka_stall_offset:held
          and ignoring (cause, verified, instance, pod) poisonwatch_kafka_stall_info{cause=~"blocked|crash_loop|down"}
          or
          poisonwatch:kafka_stall_offset:paged == poisonwatch:kafka_stall_offset:held

      # For the alerts' text. A new exporter's clock starts afresh, so the first time stands while the offset does.
      - record: poisonwatch:kafka_stall_since_timestamp_seconds:held
        expr: |
          (
            poisonwatch:kafka_stall_since_timestamp_seconds:held unless changes(poisonwatch:kafka_stall_offset:held[2m]) > 0
            or min without (instance, pod) (poisonwatch_kafka_stall_since_timestamp_seconds)
            or poisonwatch:kafka_stall_offset:held * 0 + time()
          )
          and poisonwatch:kafka_stall_offset:held

      - alert: KafkaPartitionStalled
        expr: |
          poisonwatch:kafka_stall_offset:paged
        for: 1m # --stall-for
        labels:
          severity: critical
        annotations:
          summary: A Kafka consumer group is stuck, likely on a poison record.
          description: >-
            {{ $at := printf "{broker_cluster=%q,consumergroup=%q,topic=%q,partition=%q}" $labels.broker_cluster $labels.consumergroup $labels.topic $labels.partition -}}
            Group {{ printf "%q" $labels.consumergroup }} on {{ $labels.broker_cluster }} is stuck at offset {{ printf "%.0f" $value }}
            of topic {{ printf "%q" $labels.topic }}, partition {{ $labels.partition }}
            {{- with print "poisonwatch:kafka_stall_since_timestamp_seconds:held" $at | query }}, since {{ (first . | value | toTime).Format "2006-01-02 15:04 MST" }}{{ end }}.
            {{ with print "poisonwatch_kafka_stall_info" $at | query }}{{ $cause := first . | label "cause" }}
            {{- if eq $cause "blocked" }}Its consumer is alive but blocked.
            {{ else if eq $cause "crash_loop" }}Its consumers keep crashing there.
            {{ else }}Its consumer is down.
            {{ end }}{{ end -}}
            A restart does not get past a bad record; poisonwatch explain shows it, and how to skip it.
          command: &explain >-
            poisonwatch explain
            --kafka.broker={{ if match `^[\w.-]+:\d+$` $labels.broker_cluster }}{{ $labels.broker_cluster }}{{ else }}ADDRESS{{ end }}
            {{- with $labels.consumergroup }} --group='{{ reReplaceAll `'` `'\''` . }}'{{ end }}
            --topic='{{ reReplaceAll `'` `'\''` $labels.topic }}'
            {{- with $labels.partition }} --partition={{ . }}{{ end }}
          runbook_url: http://localhost:10073/runbooks/KafkaPartitionStalled

      - alert: KafkaConsumerStopped
        expr: |
          poisonwatch:kafka_stall_offset:held unless poisonwatch:kafka_stall_offset:paged
        for: 2h # --stopped-for
        labels:
          severity: warning
        annotations:
          summary: A Kafka consumer group has stopped, and records wait for it.
          description: >-
            {{ $at := printf "{broker_cluster=%q,consumergroup=%q,topic=%q,partition=%q}" $labels.broker_cluster $labels.consumergroup $labels.topic $labels.partition -}}
            Group {{ printf "%q" $labels.consumergroup }} on {{ $labels.broker_cluster }} has no consumer. Records wait at offset {{ printf "%.0f" $value }}
            of topic {{ printf "%q" $labels.topic }}, partition {{ $labels.partition }}
            {{- with print "poisonwatch:kafka_stall_since_timestamp_seconds:held" $at | query }}, since {{ (first . | value | toTime).Format "2006-01-02 15:04 MST" }}{{ end }}.
            If nobody stopped it, poisonwatch explain shows the record that it may have died on.
          command: *explain
          runbook_url: http://localhost:10073/runbooks/KafkaConsumerStopped

  - name: poisonwatch-kafka-dead-letters
    interval: 15s
    rules:
      # A topic that could not be read returns with its old count, however long it was away.
      - record: poisonwatch:kafka_dead_letters:unread
        expr: |
          (last_over_time(poisonwatch_kafka_dead_letters_total[5m]) or poisonwatch:kafka_dead_letters:unread)
          unless poisonwatch_kafka_dead_letters_total
          and ignoring (topic, system) last_over_time(poisonwatch_source_complete{system="kafka"}[1h]) == 0

      # Counted by subtraction, because increase() extrapolates: it reads a burst of 600 as 1,200.
      - record: poisonwatch:kafka_dead_letters:per_minute
        expr: |
          max without (instance, pod) (
            # The growth since a minute ago, or the whole count after a restart, spread over any gap in the scrapes.
            (
              poisonwatch_kafka_dead_letters_total - last_over_time(poisonwatch_kafka_dead_letters_total[1h] offset 1m) >= 0
              or poisonwatch_kafka_dead_letters_total and last_over_time(poisonwatch_kafka_dead_letters_total[1h] offset 1m)
            ) * 60 / clamp_min(round(
              timestamp(poisonwatch_kafka_dead_letters_total)
              - (timestamp(poisonwatch_kafka_dead_letters_total offset 1m) or max_over_time(timestamp(poisonwatch_kafka_dead_letters_total)[10m:15s] offset 1m)),
            5), 60)
            or
            # The whole count of a new topic, unless it is only new because it or its exporter was out of sight.
            (
              poisonwatch_kafka_dead_letters_total
              unless last_over_time(poisonwatch_kafka_dead_letters_total[1h] offset 1m)
              unless last_over_time(poisonwatch:kafka_dead_letters:unread[5m])
              unless count_over_time(poisonwatch_kafka_dead_letters_total[2m])
                >= ignoring (topic, system) group_left () sum_over_time(poisonwatch_source_up{system="kafka"}[2m])
            )
            or
            poisonwatch_kafka_dead_letters_total - min_over_time(poisonwatch_kafka_dead_letters_total[1m])
          )

      # A flood stands while no exporter reaches the cluster, if one has tried in the last two hours.
      - record: poisonwatch:kafka_dead_letter_flood:held
        expr: |
          poisonwatch:kafka_dead_letters:per_minute >= 1000 # --flood-per-minute
          or
          poisonwatch:kafka_dead_letter_flood:held
          unless ignoring (topic, system, instance, pod) poisonwatch_source_up{system="kafka"} == 1
          and ignoring (topic, system, instance, pod) last_over_time(poisonwatch_source_up{system="kafka"}[2h])

      - alert: KafkaDeadLetterFlood
        expr: |
          poisonwatch:kafka_dead_letter_flood:held
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: Records are flooding into a Kafka dead-letter topic.
          description: >-
            Dead-letter topic {{ printf "%q" $labels.topic }} on {{ $labels.broker_cluster }} received {{ printf "%.0f" $value }} records in a minute
            {{- with printf "poisonwatch_kafka_dead_letter_source_info{broker_cluster=%q,topic=%q}" $labels.broker_cluster $labels.topic | query }}, from {{ sortByLabel "source_topic" . | first | label "source_topic" | printf "%q" }}{{ end }}.
            Look for a new release of the producer; poisonwatch explain shows why they fail.
          command: *explain
          runbook_url: http://localhost:10073/runbooks/KafkaDeadLetterFlood

      - alert: KafkaDeadLettersArriving
        expr: |
          max_over_time(poisonwatch:kafka_dead_letters:per_minute[15m]) > 0
        labels:
          severity: info
        annotations:
          summary: Records have arrived in a Kafka dead-letter topic.
          description: >-
            Dead-letter topic {{ printf "%q" $labels.topic }} on {{ $labels.broker_cluster }} received records in the last 15 minutes,
            up to {{ humanize $value }} a minute.
          command: *explain
          runbook_url: http://localhost:10073/runbooks/KafkaDeadLettersArriving

  - name: poisonwatch-kafka-trends
    interval: 1m
    rules:
      - alert: KafkaDeadLetterShareHigh
        expr: |
          clamp_max(
            (max without (instance, pod) (rate(poisonwatch_kafka_dead_letters_total[10m])) >= 1 / 60)
            /
            sum without (source_topic) (
              max without (instance, pod) (poisonwatch_kafka_dead_letter_source_info)
              * ignoring (topic) group_left ()
              label_replace(max without (instance, pod) (rate(poisonwatch_kafka_source_records_total[10m])), "source_topic", "$1", "topic", "(.*)")
            ),
          1) >= 0.05 # --dead-letter-share
        for: 15m
        keep_firing_for: 3m
        labels:
          severity: warning
        annotations:
          summary: A large share of a Kafka topic's records become dead letters.
          description: >-
            Dead-letter topic {{ printf "%q" $labels.topic }} on {{ $labels.broker_cluster }} receives {{ humanizePercentage $value }}
            of the traffic of the topics that feed it.
          command: *explain
          runbook_url: http://localhost:10073/runbooks/KafkaDeadLetterShareHigh

      - alert: KafkaConsumerFallingBehind
        expr: |
          # The lowest lag of each quarter of an hour, so that bursts and batches do not count.
          min without (instance, pod) (min_over_time(poisonwatch_kafka_topic_lag_records[15m]))
          - min without (instance, pod) (min_over_time(poisonwatch_kafka_topic_lag_records[15m] offset 15m))
          >= 1000 # --lag-growth
          # A partition that stands still is stalled or stopped.
          unless ignoring (partition) (
            max without (instance, pod) (poisonwatch_kafka_waiting_offset)
            == max without (instance, pod) (poisonwatch_kafka_waiting_offset offset 15m)
          )
          # Its waiting offset is absent within tolerated_lag, and moves once retention has passed the commit.
          unless (
            sum without (partition) (max without (instance, pod) (poisonwatch_kafka_committed_offset))
            == sum without (partition) (max without (instance, pod) (poisonwatch_kafka_committed_offset offset 15m))
          )
          # These need no per-partition series, which --kafka.detail or the series cap may have dropped.
          unless ignoring (instance, pod) poisonwatch_kafka_topic_abandoned
          unless ignoring (topic, instance, pod) poisonwatch_kafka_group_idle
          unless ignoring (consumergroup, partition, instance, pod) time() - poisonwatch_kafka_open_transaction_since_timestamp_seconds > 900
        for: 30m
        keep_firing_for: 3m
        labels:
          severity: warning
        annotations:
          summary: A Kafka consumer group falls further and further behind.
          description: >-
            Group {{ printf "%q" $labels.consumergroup }} on {{ $labels.broker_cluster }} reads topic {{ printf "%q" $labels.topic }}
            more slowly than it is written: its lag grew by {{ humanize $value }} records in the last 15 minutes.
          command: >-
            kafka-consumer-groups
            --bootstrap-server {{ if match `^[\w.-]+:\d+$` $labels.broker_cluster }}{{ $labels.broker_cluster }}{{ else }}ADDRESS{{ end }}
            --describe --group='{{ reReplaceAll `'` `'\''` $labels.consumergroup }}'
          runbook_url: http://localhost:10073/runbooks/KafkaConsumerFallingBehind

      - alert: KafkaRecordsLostToRetention
        expr: |
          max without (instance, pod) (max_over_time(poisonwatch_kafka_retention_loss_timestamp_seconds[1h])) > time() - 3600
        labels:
          severity: warning
        annotations:
          summary: Kafka removed records before a consumer group read them.
          description: >-
            Records of topic {{ printf "%q" $labels.topic }} on {{ $labels.broker_cluster }} were removed before
            group {{ printf "%q" $labels.consumergroup }} read them, last at {{ (toTime $value).Format "2006-01-02 15:04 MST" }}.
          command: *explain
          runbook_url: http://localhost:10073/runbooks/KafkaRecordsLostToRetention

      - alert: KafkaTransactionHanging
        expr: |
          time() - min without (instance, pod) (poisonwatch_kafka_open_transaction_since_timestamp_seconds)
          >= 1200 # --transaction-age
        keep_firing_for: 3m
        labels:
          severity: warning
        annotations:
          summary: An open Kafka transaction holds records back from consumers.
          description: >-
            A transaction has been open on topic {{ printf "%q" $labels.topic }}, partition {{ $labels.partition }} of {{ $labels.broker_cluster }}
            for {{ humanizeDuration $value }}. No read_committed consumer can pass it. The producer is at fault.
          command: *explain
          runbook_url: http://localhost:10073/runbooks/KafkaTransactionHanging
