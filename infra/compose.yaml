# A whole cluster on one Docker host, for trying out: one broker, no TLS, and only the gateway published, on loopback.
#
#   docker compose -f infra/compose.yaml up --build --detach --scale allocator=3 --scale node=4
#   export HEDDLE_URL=http://127.0.0.1:7400
#   export HEDDLE_TOKEN=$(docker compose -f infra/compose.yaml exec -T gateway heddle token issue --user me --role operator)
name: heddle

x-environment: &environment
  HEDDLE_BROKERS: kafka:9092
  HEDDLE_METRICS_HOST: 0.0.0.0
  HEDDLE_METRICS_PORT: "7401"

x-store: &store esdb://eventstoredb:2113?tls=false

x-heddle: &heddle
  build: { context: .., dockerfile: infra/Dockerfile }
  init: true
  restart: unless-stopped
  depends_on:
    init: { condition: service_completed_successfully }
  environment:
    <<: *environment
    HEDDLE_STORE: *store
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:7401/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 10s
    start_period: 60s

services:
  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 10s
      start_period: 60s

  eventstoredb:
    image: kurrentplatform/kurrentdb:26.0.3
    restart: unless-stopped
    environment:
      KURRENTDB_INSECURE: "true"
      KURRENTDB_TELEMETRY_OPTOUT: "true"
    volumes: ["eventstoredb:/var/lib/kurrentdb"]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:2113/health/live"]
      interval: 5s
      start_period: 60s

  init:
    <<: *heddle
    command: [init]
    restart: on-failure:5
    depends_on:
      kafka: { condition: service_healthy }
      eventstoredb: { condition: service_healthy }
    environment:
      HEDDLE_BROKERS: kafka:9092
      HEDDLE_STORE: *store
      HEDDLE_KEY: /etc/heddle/key
    volumes: ["key:/etc/heddle"]
    healthcheck: { disable: true }

  committer:
    <<: *heddle
    command: [committer]
    deploy: { replicas: 2 }

  allocator:
    <<: *heddle
    command: [allocator]
    deploy: { replicas: 2 }

  gateway:
    <<: *heddle
    command: [gateway]
    environment:
      <<: *environment
      HEDDLE_STORE: *store
      HEDDLE_KEY: /etc/heddle/key
      HEDDLE_DATA: /var/lib/heddle
      HEDDLE_HOST: 0.0.0.0
    volumes: ["key:/etc/heddle:ro", "gateway:/var/lib/heddle"]
    ports: ["127.0.0.1:7400:7400"]

  node:
    <<: *heddle
    command: [node]
    deploy: { replicas: 2 }
    user: root
    stop_grace_period: 30s
    environment:
      <<: *environment
      HEDDLE_KEY: /etc/heddle/key
      HEDDLE_DATA: /var/lib/heddle
      HEDDLE_HOST: 0.0.0.0
      HEDDLE_GATEWAY_URL: http://gateway:7400
      # Each replica would otherwise offer the whole host.
      HEDDLE_CPU: "2"
      HEDDLE_MEMORY: 2Gi
      # Nothing outlives a Docker container's first process.
      HEDDLE_ON_STOP: end
      # Docker lets the agent make no namespaces, so users are not kept apart. This account cannot read the key.
      HEDDLE_RUN_AS: nobody
    volumes: ["key:/etc/heddle:ro"]

volumes:
  kafka:
  eventstoredb:
  key:
  gateway:
