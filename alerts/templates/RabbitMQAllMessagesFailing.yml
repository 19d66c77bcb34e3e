<<- $failed := "poisonwatch_rabbitmq_failed_total" >>
<<- $handled := "poisonwatch_rabbitmq_handled_total" >>
- alert: RabbitMQAllMessagesFailing
  expr: |
    # last_over_time, so that a poll which cannot read the queue does not restart the wait.
    max without (<< replica >>) (
      clamp_max((last_over_time(<< $failed >>[2m]) - min_over_time(<< $failed >>[2m]) >= 5) / (last_over_time(<< $handled >>[2m]) - min_over_time(<< $handled >>[2m]) > 0), 1) >= 0.9
      # Messages failed in the two minutes before as well, so it is not one bad batch in a quiet queue.
      and min_over_time(<< $failed >>[2m]) - min_over_time(<< $failed >>[4m]) >= 5
    )
  for: << threshold "failing-for" >>
  keep_firing_for: 5m
  annotations:
    description: >-
      << template "queue" >> fails {{ humanizePercentage $value }} of its messages, since about << template "began" 120 >>
      << template "depth" "poisonwatch_rabbitmq_failing_queue_messages" >>.
      {{- with printf "poisonwatch_rabbitmq_error_queue_surge_info and on (broker_cluster, vhost, queue) poisonwatch_rabbitmq_error_queue_source_info{broker_cluster=%q,vhost=%q,source_queue=%q}" $labels.broker_cluster $labels.vhost $labels.queue | query }}{{ with sortByLabel "queue" . | first }}
      The commonest exception of the first messages in error queue {{ label "queue" . | printf "%q" }} is {{ label "exception" . }}.{{ end }}{{ end }}
      No single message is at fault: look for a new release or a failed dependency, and stop the consumer so that the rest can wait.
