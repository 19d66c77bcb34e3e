# A stack for trying poisonwatch. Its passwords are fixed, so every port is on loopback.
services:
  kafka:
    image: apache/kafka:4.1.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      # The host's clients use localhost:9092, and the other containers kafka:19092.
      KAFKA_LISTENERS: HOST://:9092,STACK://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,STACK://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,STACK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"

  rabbitmq:
    image: rabbitmq:4.2-management
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:15672:15672"]
    environment:
      RABBITMQ_DEFAULT_USER: poisonwatch
      RABBITMQ_DEFAULT_PASS: poisonwatch

  poisonwatch:
    build: ../..
    command:
      - --kafka.broker=kafka:19092
      - --rabbitmq.url=http://rabbitmq:15672
      - --rabbitmq.sample-headers
      - --web.command-prefix=docker compose exec poisonwatch poisonwatch
    environment:
      POISONWATCH_RABBITMQ_USERNAME: poisonwatch
      POISONWATCH_RABBITMQ_PASSWORD: poisonwatch
    ports: ["127.0.0.1:10073:10073"]
    read_only: true
    # The files that --save writes go here, and the exporter's state to data/ below it.
    working_dir: /saved
    volumes: ["poisonwatch:/saved"]
    cap_drop: [ALL]
    depends_on: [kafka, rabbitmq]

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      # So that a page outlasts a short outage of Prometheus: see docs/alerts.md.
      - --rules.alert.resend-delay=3m
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../alerts:/etc/prometheus/alerts:ro
    depends_on: [poisonwatch, alertmanager]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ../../alerts/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      # Until pagerduty-routing-key and slack-webhook-url are here, alerts show only in the web page.
      - ./secrets:/etc/alertmanager/secrets/poisonwatch:ro

  grafana:
    image: grafana/grafana:12.2.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/poisonwatch/dashboards/poisonwatch-overview.json
    volumes:
      - ./grafana-datasource.yml:/etc/grafana/provisioning/datasources/poisonwatch.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/poisonwatch.yml:ro
      - ../../dashboards:/etc/poisonwatch/dashboards:ro
    depends_on: [prometheus]

volumes:
  poisonwatch:
