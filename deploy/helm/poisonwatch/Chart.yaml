apiVersion: v2
name: poisonwatch
description: Finds the damage that one bad message does in Kafka and RabbitMQ
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [prometheus, exporter, kafka, rabbitmq, dead-letter]
