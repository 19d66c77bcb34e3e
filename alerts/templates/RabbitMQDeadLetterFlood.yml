<< template "flood.tmpl" . >>
  keep_firing_for: 5m
  annotations:
    description: >-
      Error queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }}
      received {{ printf "%.0f" $value }} messages in a minute, in a flood since about << template "began" 60 >>
      << template "depth" "poisonwatch_rabbitmq_error_queue_messages" >>.
      {{- with printf "poisonwatch_rabbitmq_error_queue_surge_info{broker_cluster=%q,vhost=%q,queue=%q}" $labels.broker_cluster $labels.vhost $labels.queue | query }}{{ with first . }}
      The commonest exception of its first messages is {{ label "exception" . }}.
      {{- if eq (label "blames" .) "dependency" }} Something that the consumer calls is failing, and the messages are probably good: stop the consumer until it is back.
      {{- else if eq (label "blames" .) "record" }} The consumer cannot read the messages: look for a release of the producer or the consumer.
      {{- end }}{{ end }}{{ else }} Look for a new release or a failed dependency.{{ end }}
      poisonwatch explain shows which queues feed it, and poisonwatch replay sends the messages back.
