# One Kafka broker, and dogear in front of it on localhost:9092. Only dogear's ports are published.
#
#   export DOGEAR_HTTP_TOKEN=$(openssl rand -hex 16)
#   docker compose -f deploy/compose.yml up --build
name: dogear

services:
  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data

  # It waits for the cluster by itself.
  dogear:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command:
      - serve
      - --upstream=kafka:9092
      - --listen=0.0.0.0:9092
      - --advertise=127.0.0.1
      - --http=0.0.0.0:9080
      - --data-dir=/var/lib/dogear/data
      - --log-format=json
    environment:
      DOGEAR_HTTP_TOKEN: ${DOGEAR_HTTP_TOKEN:?set it to 16 characters or more}
    ports:
      - 127.0.0.1:9092:9092 # bootstrap
      - 127.0.0.1:9094:9094 # broker 1
      - 127.0.0.1:9080:9080
    volumes:
      - dogear:/var/lib/dogear
    healthcheck:
      test: [CMD, dogear, status]
      interval: 10s
    depends_on: [kafka]
    restart: unless-stopped
    stop_grace_period: 30s
    read_only: true
    cap_drop: [ALL]

volumes:
  kafka:
  dogear:
