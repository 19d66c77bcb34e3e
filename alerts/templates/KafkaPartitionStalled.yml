# A new exporter needs stall-after to find a stall again, and a blind one cannot find it at all.
# So Prometheus remembers the stalled offset until there is evidence that the stall is over.
#
# The evidence is recorded first. A ruler may add a label to all that it records, and then a recorded
# series can be compared only with other recorded series.
- record: poisonwatch:kafka_stall_offset:max
  expr: |
    max without (<< replica >>) (poisonwatch_kafka_stall_offset)

- record: poisonwatch:kafka_stall_needs_page:max
  expr: |
    max without (cause, verified, << replica >>) (poisonwatch_kafka_stall_info{cause=~"<< causes >>"})

- record: poisonwatch:kafka_stall_page_withdrawn:max
  expr: |
    max without (<< replica >>) (poisonwatch_kafka_stall_page_withdrawn)

- record: poisonwatch:kafka_stall_since_timestamp_seconds:min
  expr: |
    min without (<< replica >>) (poisonwatch_kafka_stall_since_timestamp_seconds)

- record: poisonwatch:kafka_stall_waiting_offset:max
  expr: |
    max without (<< replica >>) (poisonwatch_kafka_waiting_offset and on (<< same >>) poisonwatch:kafka_stall_offset:held)

- record: poisonwatch:kafka_stall_committed_offset:max
  expr: |
    max without (<< replica >>) (poisonwatch_kafka_committed_offset and on (<< same >>) poisonwatch:kafka_stall_offset:held)

# 1 if an exporter sees every group. 0 if none does, but one has watched the cluster in the last two hours.
- record: poisonwatch:kafka_groups_complete:max
  expr: |
    max without (<< replica >>) (poisonwatch_kafka_groups_complete or 0 * last_over_time(poisonwatch_kafka_groups_complete[2h]))

- record: poisonwatch:kafka_stall_offset:held
  expr: |
    poisonwatch:kafka_stall_offset:max
    or
    # Records still wait at that offset.
    poisonwatch:kafka_stall_offset:held == poisonwatch:kafka_stall_waiting_offset:max
    or
    # No exporter can tell whether they do.
    (
      poisonwatch:kafka_stall_offset:held
      unless poisonwatch:kafka_stall_waiting_offset:max
      unless poisonwatch:kafka_stall_offset:held < poisonwatch:kafka_stall_committed_offset:max
    )
    and ignoring (consumergroup, topic, partition) poisonwatch:kafka_groups_complete:max == 0

# A page stays a page while its offset stands, whatever cause a new exporter gives it.
# Only the exporter that raised it can withdraw it.
- record: poisonwatch:kafka_stall_offset:paged
  expr: |
    poisonwatch:kafka_stall_offset:held and poisonwatch:kafka_stall_needs_page:max
    or
    poisonwatch:kafka_stall_offset:paged == poisonwatch:kafka_stall_offset:held unless poisonwatch:kafka_stall_page_withdrawn:max

# For the alert's text.
- record: poisonwatch:kafka_stuck_groups:count
  expr: |
    count without (consumergroup) (count without (topic, partition) (poisonwatch:kafka_stall_offset:paged))

# For the alerts' text. A new exporter's clock starts afresh, so the first time stands while the offset does.
- record: poisonwatch:kafka_stall_since_timestamp_seconds:held
  expr: |
    (
      poisonwatch:kafka_stall_since_timestamp_seconds:held unless changes(poisonwatch:kafka_stall_offset:held[2m]) > 0
      or poisonwatch:kafka_stall_since_timestamp_seconds:min
      or poisonwatch:kafka_stall_offset:held * 0 + time()
    )
    and poisonwatch:kafka_stall_offset:held

- alert: KafkaPartitionStalled
  expr: |
    poisonwatch:kafka_stall_offset:paged
    # The exporter's own series page too, in case nothing is recorded.
    or on (<< same >>) max without (<< replica >>) (
      poisonwatch_kafka_stall_offset and ignoring (cause, verified) poisonwatch_kafka_stall_info{cause=~"<< causes >>"}
    )
  for: << threshold "stall-for" >>
  annotations:
    description: >-
      {{ $group := printf "broker_cluster=%q,consumergroup=%q" $labels.broker_cluster $labels.consumergroup -}}
      {{ $partition := printf "%s,topic=%q,partition=%q" $group $labels.topic $labels.partition }}{{ $at := print "{" $partition "}" -}}
      {{ $cause := "" }}{{ with print "poisonwatch_kafka_stall_info" $at | query }}{{ $cause = first . | label "cause" }}{{ end -}}
      {{ $strong := "poisonwatch_kafka_stall_culprit_info{%s,confidence='strong'} * ignoring (confidence, reason) group_left () poisonwatch_kafka_stall_culprit_offset{%[1]s}" -}}
      {{ $own := printf $strong $partition | query }}{{ $sibling := printf $strong $group | query -}}
      Group {{ printf "%q" $labels.consumergroup }} on {{ $labels.broker_cluster }} is stuck at offset {{ printf "%.0f" $value }}
      of topic {{ printf "%q" $labels.topic }}, partition {{ $labels.partition }}
      {{- with print "poisonwatch:kafka_stall_since_timestamp_seconds:held" $at | query }}, since {{ (first . | value | toTime).Format "2006-01-02 15:04 MST" }}{{ end }}
      {{- with print "poisonwatch_kafka_lag_records" $at " > 0" | query }}, with a lag of {{ first . | value | printf "%.0f" }}{{ end }}.
      {{ if eq $cause "out_of_range" }}Its commit lies outside the log, and no record is at fault. Reset the commit, as the runbook says.
      {{ else if $own }}{{ with first $own }}The culprit is the record at offset {{ value . | printf "%.0f" }} ({{ label "reason" . }}).
      {{ if label "reason" . | match "^(new_.*|size|aborted)$" }}It is valid but new to the consumer: mend the consumer.
      {{ else if lt (value .) $value }}The consumer has committed past it, so a restart drops it; poisonwatch explain shows it.
      {{ else }}A restart does not get past it; poisonwatch explain shows it, and how to skip it.
      {{ end }}{{ end }}{{ else if $sibling }}{{ with sortByLabel "partition" $sibling | first }}It may only be held up by the group's bad record at offset
      {{ value . | printf "%.0f" }} of topic {{ label "topic" . | printf "%q" }}, partition {{ label "partition" . }} ({{ label "reason" . }}).
      {{ end }}{{ else if $cause }}No record is known to be at fault: read the consumer's log, and check what it calls.
      {{ else }}The exporter has yet to see it again; poisonwatch explain shows the waiting records.
      {{ end -}}
      {{ if eq $cause "crash_loop" }}Its consumers keep crashing there.
      {{- else if eq $cause "down" "no_consumer" }}Its consumer is down.
      {{- else }}{{ with print "poisonwatch_kafka_stall_owner_info" $at | query }}Its consumer, {{ first . | label "client_id" | printf "%q" }}
      at {{ first . | label "client_host" | printf "%q" }}, is in the group but does not move.
      {{- else }}No consumer is known to hold the partition.{{ end }}{{ end }}
      {{- with printf "poisonwatch:kafka_stuck_groups:count{broker_cluster=%q} > 1" $labels.broker_cluster | query }}
      {{ first . | value }} groups are stuck on this cluster: look for a topic or a dependency that they share.{{ end }}
