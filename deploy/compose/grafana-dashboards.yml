apiVersion: 1
providers:
  - name: poisonwatch
    folder: poisonwatch
    options:
      path: /etc/poisonwatch/dashboards
