expr: |
  # No target of a job that is named after the exporter answers.
  max without (<< replica >>) (<< exporterTargets >>) == 0
  or
  max without (<< replica >>, broker_cluster, system) (
    # In any job: a target that watched a cluster does not answer, and no replica watches that cluster.
    (
      last_over_time(poisonwatch_source_up[1d]) and ignoring (broker_cluster, system) up == 0
      unless ignoring (<< replica >>) (poisonwatch_source_up unless ignoring (broker_cluster, system) up == 0)
    )
    or
    # The job has no exporter left, and the cluster has not moved to another job.
    (
      last_over_time(poisonwatch_source_up[1d])
      unless ignoring (broker_cluster, system, << replica >>) poisonwatch_source_up
      unless on (broker_cluster, system) poisonwatch_source_up
    )
  )
annotations:
  description: >-
    Prometheus gets no metrics from a poisonwatch exporter of job {{ printf "%q" $labels.job }}.
    {{ range printf "count by (broker_cluster) (last_over_time(poisonwatch_source_up{job=%q}[1d]) unless on (broker_cluster) (poisonwatch_source_up and on (job, instance) up == 1))" $labels.job | query | sortByLabel "broker_cluster" -}}
    Nothing watches {{ label "broker_cluster" . }}.
    {{ end -}}
    Read the exporter's log. Meanwhile, poisonwatch check needs neither it nor Prometheus.
  command: >-
    {{ with printf "last_over_time(poisonwatch_source_info{job=%q}[1d]) unless on (broker_cluster) (poisonwatch_source_up and on (job, instance) up == 1)" $labels.job | query | sortByLabel "broker_cluster" -}}
    << program >> check {{ first . | label "flags" }}
    {{- else }}<< program >> check --config.file=FILE{{ end }}
