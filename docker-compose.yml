# A fleet to try on one machine: Redis, S3, a scheduler and two minions, with the demo's table.
#
#   docker compose up --build --detach --wait scheduler minion
#   export SEGPURGE_SCHEDULER=http://localhost:8090 SEGPURGE_TOKEN=demo-token
#   segpurge run --table spans --where "userId = 'maria.lindqvist@example.com'"
#
# The secrets below are for sample data only, and every port is published on loopback.
name: segpurge

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: demo-access-key
  AWS_SECRET_ACCESS_KEY: demo-secret-key

x-environment: &environment
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"
  SEGPURGE_REDIS: redis://redis:6379
  SEGPURGE_STORE: s3://pinot/segments
  SEGPURGE_TABLES: /var/lib/segpurge/tables

x-segpurge: &segpurge
  build: .
  environment: *environment
  volumes:
    - tables:/var/lib/segpurge/tables:ro
  depends_on:
    redis: {condition: service_healthy}
    seed: {condition: service_completed_successfully}
  # A little over --shutdown-timeout, so that a rewrite can finish.
  stop_grace_period: 70s
  restart: unless-stopped

x-often: &often
  interval: 2s
  retries: 30

services:
  redis:
    image: redis:8
    command: [redis-server, --bind, 0.0.0.0, --port, "6379", --protected-mode, "no", --dir, /data, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes:
      - redis:/data
    healthcheck:
      <<: *often
      test: [CMD, redis-cli, -h, 127.0.0.1, -p, "6379", ping]

  s3:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [weed]
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=256
      - -volume.max=100
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
    environment: *s3-keys
    ports:
      - 127.0.0.1:8333:8333
    volumes:
      - s3:/data
    healthcheck:
      <<: *often
      test: [CMD, wget, -qO-, "http://127.0.0.1:8333/healthz"]

  seed:
    build: .
    command: [segpurge, demo, --seed-store, "s3://pinot/segments", --seed-tables, /var/lib/segpurge/tables]
    environment: *environment
    volumes:
      - tables:/var/lib/segpurge/tables
    depends_on:
      s3: {condition: service_healthy}

  scheduler:
    <<: *segpurge
    command: [scheduler, --listen, "0.0.0.0:8090"]
    environment:
      <<: *environment
      SEGPURGE_TOKEN: ${SEGPURGE_TOKEN:-demo-token}
      SEGPURGE_RECEIPTS: s3://pinot/receipts
      SEGPURGE_RECEIPT_KEY: ${SEGPURGE_RECEIPT_KEY:-demo-key-for-receipts}
      SEGPURGE_KEY_ROOT: s3://pinot/keys
    ports:
      - 127.0.0.1:8090:8090
    healthcheck:
      <<: *often
      test: [CMD, wget, -qO-, "http://127.0.0.1:8090/healthz"]

  minion:
    <<: *segpurge
    command: [minion, --health-listen, "127.0.0.1:8091"]
    deploy:
      replicas: 2
    healthcheck:
      <<: *often
      test: [CMD, wget, -qO-, "http://127.0.0.1:8091/healthz"]

  # A whole Pinot cluster with its sample tables, for --controller http://localhost:9000 --broker http://localhost:8000:
  #
  #   docker compose --profile pinot up pinot
  pinot:
    profiles: [pinot]
    image: apachepinot/pinot:1.5.1
    command: [QuickStart, -type, MULTI_STAGE] # It starts three servers, so that a table can have replicas.
    ports:
      - 127.0.0.1:9000:9000
      - 127.0.0.1:8000:8000

volumes:
  redis:
  s3:
  tables:
