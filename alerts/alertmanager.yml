# Pages go to PagerDuty, tickets to Slack, and information only to the dashboards.
# Put each secret in its file, and check the result with `amtool check-config`.
# Under the Prometheus Operator, both files are keys of a Secret named poisonwatch, listed in spec.secrets.
# Needs Alertmanager 0.25 or later.

route:
  receiver: slack
  # One notification for a group's partitions, however many are stuck.
  # cluster, namespace and job keep apart two broker clusters of the same name.
  group_by: [alertname, cluster, namespace, job, broker_cluster, consumergroup]
  group_wait: 1m
  group_interval: 2m
  repeat_interval: 24h
  routes:
    - matchers: [severity="critical"]
      receiver: pagerduty
      group_wait: 20s
      group_interval: 15s
      repeat_interval: 4h
      routes:
        # A second topic or queue must not hide inside an incident that is already acknowledged.
        - matchers: [alertname!~"KafkaPartitionStalled|RabbitMQErrorQueueFillingDisk"]
          group_by: [alertname, cluster, namespace, job, broker_cluster, connector, consumergroup, topic, vhost, queue]
    - matchers: [severity="info"]
      receiver: nobody

inhibit_rules:
  # What is known of a cluster that cannot be read is out of date.
  - source_matchers: [alertname="PoisonwatchSourceDown", system!="rabbitmq"]
    target_matchers: [alertname=~"Kafka.*"]
    equal: [cluster, namespace, job, broker_cluster]
  - source_matchers: [alertname="PoisonwatchSourceDown", system!="kafka"]
    target_matchers: [alertname=~"RabbitMQ.*"]
    equal: [cluster, namespace, job, broker_cluster]
  - source_matchers: [alertname="PoisonwatchSourceDown"]
    target_matchers: [alertname="PoisonwatchSourceIncomplete"]
    equal: [cluster, namespace, job, broker_cluster, system]
  # An alert says all that its milder forms do. The exporter itself joins a flood, all messages failing and their tickets.
  - source_matchers: [alertname="KafkaConsumerFallingBehind"]
    target_matchers: [alertname="KafkaConsumerDelayed"]
    equal: [cluster, namespace, job, broker_cluster, consumergroup, topic]
  - source_matchers: [alertname=~"RabbitMQQueueStalled|RabbitMQRedeliveryLoop|RabbitMQAllMessagesFailing"]
    target_matchers: [alertname=~"RabbitMQRedeliveriesHigh|RabbitMQDeadLetterShareHigh|RabbitMQConsumerStuck|RabbitMQConsumerStopped"]
    equal: [cluster, namespace, job, broker_cluster, vhost, queue]
  - source_matchers: [alertname="KafkaPartitionStalled"]
    target_matchers: [alertname=~"KafkaConsumerDelayed|KafkaConsumerStuck|KafkaConsumerStopped"]
    equal: [cluster, namespace, job, broker_cluster, consumergroup, topic]
  # A loop that blocks its queue is one incident.
  - source_matchers: [alertname="RabbitMQRedeliveryLoop"]
    target_matchers: [alertname="RabbitMQQueueStalled"]
    equal: [cluster, namespace, job, broker_cluster, vhost, queue]

receivers:
  - name: nobody

  - name: pagerduty
    pagerduty_configs:
      - routing_key_file: /etc/alertmanager/secrets/poisonwatch/pagerduty-routing-key
        severity: critical
        description: >-
          {{ .GroupLabels.alertname }}{{ if gt (len .Alerts.Firing) 1 }} ({{ len .Alerts.Firing }} alerts){{ end }}:
          {{ (index (or .Alerts.Firing .Alerts) 0).Annotations.description }}
        links:
          - href: '{{ (index (or .Alerts.Firing .Alerts) 0).Annotations.finding_url }}'
            text: Finding
          - href: '{{ .CommonAnnotations.runbook_url }}'
            text: Runbook
        details:
          # The first ten alerts. By default all are listed, and PagerDuty refuses an event over 512 kB.
          # A group's partitions have the same text, which is given once.
          firing: |-
            {{ range $i, $alert := .Alerts.Firing }}{{ if and (lt $i 10) (not (and $i $.CommonAnnotations.description)) -}}
            {{ .Annotations.description }}
            {{ .Annotations.finding_url }}
            Firing since {{ .StartsAt.UTC.Format "2006-01-02 15:04 MST" }}. Next:
            {{ .Annotations.command }}

            {{ end }}{{ end }}
          resolved: ''

  - name: slack
    slack_configs:
      - api_url_file: /etc/alertmanager/secrets/poisonwatch/slack-webhook-url
        send_resolved: true
        title: '{{ .GroupLabels.alertname }}: {{ with .Alerts.Firing }}{{ len . }} firing{{ else }}resolved{{ end }}'
        title_link: '{{ (index (or .Alerts.Firing .Alerts) 0).Annotations.finding_url }}'
        fallback: '{{ .GroupLabels.alertname }}: {{ .CommonAnnotations.summary }}'
        # Names come from the broker. With markup off for the text and these three
        # characters escaped, a queue called <!channel> or *x* is shown as it is spelled.
        mrkdwn_in: [pretext]
        text: |-
          {{ range $i, $alert := or .Alerts.Firing .Alerts }}{{ if and (lt $i 10) (not (and $i $.CommonAnnotations.description)) -}}
          {{ printf "%s\n%s\nFiring since %s. Next:\n%s" .Annotations.description .Annotations.finding_url (.StartsAt.UTC.Format "2006-01-02 15:04 MST") .Annotations.command
            | reReplaceAll "&" "&amp;" | reReplaceAll "<" "&lt;" | reReplaceAll ">" "&gt;" }}

          {{ end }}{{ end }}
