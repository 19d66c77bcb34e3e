expr: max without (<< replica >>) (last_over_time(poisonwatch_rules_version[2m])) > << rulesVersion >>
annotations:
  description: >-
    An exporter of job {{ printf "%q" $labels.job }} needs rules of version {{ $value }}, and these are older.
    Print them again with your flags, or upgrade the chart.
  command: << program >> rules
