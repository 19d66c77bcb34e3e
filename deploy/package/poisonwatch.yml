# Name your brokers, and then: systemctl enable --now poisonwatch
# Every user can read this file. Write ${NAME} for a secret, and put NAME=value in /etc/poisonwatch/environment, with mode 600.
kafka:
  - brokers: [localhost:9092]

# rabbitmq:
#   - url: http://localhost:15672
