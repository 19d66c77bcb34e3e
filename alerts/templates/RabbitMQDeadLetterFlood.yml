<< template "flood.tmpl" . >>
  keep_firing_for: 5m
  annotations:
    description: >-
      Error queue {{ printf "%q" $labels.queue }} in vhost {{ printf "%q" $labels.vhost }} on {{ $labels.broker_cluster }}
      received {{ printf "%.0f" $value }} messages in a minute.
      Look for a new release or a failed dependency; poisonwatch explain shows which queues feed it.
