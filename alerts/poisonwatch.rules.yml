groups:
  # A comment such as "# --flag" marks a value that `poisonwatch rules --flag` changes.
  - name: poisonwatch-exporter
    interval: 30s
    rules:
      - alert: PoisonwatchDown
        expr: |
          # No target of a job that is named after the exporter answers.
          max without (instance, pod) (up{job=~"(?i).*poisonwatch.*"}) == 0
          or
          max without (instance, pod, broker_cluster, system) (
            # In any job: a target that watched a cluster does not answer, and no replica watches that cluster.
            (
              last_over_time(poisonwatch_source_up[1d]) and ignoring (broker_cluster, system) up == 0
              unless ignoring (instance, pod) (poisonwatch_source_up unless ignoring (broker_cluster, system) up == 0)
            )
            or
            # The job has no exporter left, and the cluster has not moved to another job.
            (
              last_over_time(poisonwatch_source_up[1d])
              unless ignoring (broker_cluster, system, instance, pod) poisonwatch_source_up
              unless on (broker_cluster, system) poisonwatch_source_up
            )
          )
        for: 5m # --down-for
        labels:
          severity: critical
        annotations:
          summary: The poisonwatch exporter is down, so no new incident will alert.
          description: >-
            Prometheus gets no metrics from a poisonwatch exporter of job {{ printf "%q" $labels.job }}.
            {{ range printf "count by (broker_cluster) (last_over_time(poisonwatch_source_up{job=%q}[1d]) unless on (broker_cluster) (poisonwatch_source_up and on (job, instance) up == 1))" $labels.job | query | sortByLabel "broker_cluster" -}}
            Nothing watches {{ label "broker_cluster" . }}.
            {{ end -}}
            Read the exporter's log. Meanwhile, poisonwatch check needs neither it nor Prometheus.
          command: >-
            poisonwatch check
            {{ with printf "last_over_time(poisonwatch_source_up{job=%q}[1d]) unless on (broker_cluster) (poisonwatch_source_up and on (job, instance) up == 1)" $labels.job | query | sortByLabel "broker_cluster" }}
            {{- $cluster := first . | label "broker_cluster" }}{{ $named := not (match `^[\w.-]+:\d+$` $cluster) }}
            {{- if eq (first . | label "system") "kafka" }}--kafka.broker={{ if $named }}ADDRESS{{ else }}{{ $cluster }}{{ end }}
            {{- else }}--rabbitmq.url={{ if $named }}URL{{ else }}http{{ if match `:(443|15671)$` $cluster }}s{{ end }}://{{ $cluster }}{{ end }}{{ end }}
            {{- else }}--config.file=FILE{{ end }}
          runbook_url: http://localhost:10073/runbooks/PoisonwatchDown

      # No keep_firing_for: this alert inhibits others, and Alertmanager drops a resolution that is inhibited.
      - alert: PoisonwatchSourceDown
        expr: |
          (
            # A poll loop that has not succeeded for 15 minutes is down, whatever its last result.
            max without (instance, pod) (
              0 * (time() - poisonwatch_source_last_success_timestamp_seconds > 900) or poisonwatch_source_up
            )
            # While the exporter restarts, its last word stands.
            or max without (instance, pod) (last_over_time(poisonwatch_source_up[4m]))
          ) == 0
        for: 5m # --down-for
        labels:
          severity: critical
        annotations:
          summary: The poisonwatch exporter cannot reach a broker cluster.
          description: >-
            No exporter can read the {{ $labels.system }} cluster {{ $labels.broker_cluster }}
            {{- with printf "max(max_over_time(poisonwatch_source_last_success_timestamp_seconds{broker_cluster=%q,system=%q}[1d]))" $labels.broker_cluster $labels.system | query }}, last reached at {{ (first . | value | toTime).Format "2006-01-02 15:04 MST" }}{{ end }}.
            Either it is down, or nothing in it is being watched. poisonwatch check names the cause.
          command: &check_source >-
            poisonwatch check
            {{ $named := not (match `^[\w.-]+:\d+$` $labels.broker_cluster) }}
            {{- if eq $labels.system "kafka" }}--kafka.broker={{ if $named }}ADDRESS{{ else }}{{ $labels.broker_cluster }}{{ end }}
            {{- else }}--rabbitmq.url={{ if $named }}URL{{ else }}http{{ if match `:(443|15671)$` $labels.broker_cluster }}s{{ end }}://{{ $labels.broker_cluster }}{{ end }}{{ end }}
          runbook_url: http://localhost:10073/runbooks/PoisonwatchSourceDown

      - alert: PoisonwatchSourceIncomplete
        expr: |
          max without (instance, pod) (poisonwatch_source_complete) == 0
          unless max without (instance, pod) (poisonwatch_source_up) == 0
        for: 15m # --incomplete-for
        keep_firing_for: 3m
        labels:
          severity: warning
        annotations:
          summary: The poisonwatch exporter cannot read part of a broker cluster.
          description: >-
            Part of the {{ $labels.system }} cluster {{ $labels.broker_cluster }} cannot be read, and an incident there would not alert.
            poisonwatch check names the part, and the permission or repair that it needs.
          command: *check_source
          runbook_url: http://localhost:10073/runbooks/PoisonwatchSourceIncomplete
