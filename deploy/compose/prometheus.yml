global:
  scrape_interval: 15s

rule_files:
  - alerts/*.rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: poisonwatch
    static_configs:
      - targets: [poisonwatch:10073]
