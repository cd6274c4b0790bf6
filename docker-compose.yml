# The local stack in containers, for development. Every port is on loopback.
#
#   echo "STACK_PASSWORD=$(openssl rand -hex 16)" >> .env
#   docker compose up --wait
name: cellwright

x-password: &password ${STACK_PASSWORD:?choose a password for the databases and put it in .env}

x-often: &often
  interval: 2s
  timeout: 5s
  retries: 60

x-postgres: &postgres
  image: postgres:17.6
  command: [postgres, --max_connections=200, --max_prepared_transactions=20]
  shm_size: 256m
  environment:
    POSTGRES_PASSWORD: *password
  healthcheck:
    <<: *often
    # Over TCP, since the server that initializes a new volume listens on the Unix socket alone.
    test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]

x-valkey: &valkey
  image: valkey/valkey:8.1.9
  command: [valkey-server, --appendonly, 'yes', --requirepass, *password]
  environment:
    REDISCLI_AUTH: *password
  healthcheck:
    <<: *often
    test: [CMD-SHELL, valkey-cli ping | grep -q PONG]

services:
  control:
    <<: *postgres
    ports: ['127.0.0.1:5440:5432']
    volumes: ['control:/var/lib/postgresql/data']

  postgres-eu-1:
    <<: *postgres
    ports: ['127.0.0.1:5441:5432']
    volumes: ['postgres-eu-1:/var/lib/postgresql/data']

  postgres-eu-2:
    <<: *postgres
    ports: ['127.0.0.1:5442:5432']
    volumes: ['postgres-eu-2:/var/lib/postgresql/data']

  valkey-eu-1:
    <<: *valkey
    ports: ['127.0.0.1:6381:6379']
    volumes: ['valkey-eu-1:/data']

  valkey-eu-2:
    <<: *valkey
    ports: ['127.0.0.1:6382:6379']
    volumes: ['valkey-eu-2:/data']

  temporal-postgres:
    <<: *postgres
    volumes: ['temporal-postgres:/var/lib/postgresql/data']

  temporal-schema:
    image: temporalio/admin-tools:1.31.0
    depends_on:
      temporal-postgres: { condition: service_healthy }
    environment:
      SQL_PASSWORD: *password
    entrypoint: [sh, -ec]
    command:
      - |
        migrate() {
          tool="temporal-sql-tool --plugin postgres12 --ep temporal-postgres -p 5432 -u postgres --db $$1"
          $$tool create
          $$tool setup-schema -v 0.0
          $$tool update-schema -d /etc/temporal/schema/postgresql/v12/$$2/versioned
        }
        migrate temporal temporal
        migrate temporal_visibility visibility

  temporal:
    image: temporalio/server:1.31.0
    depends_on:
      temporal-schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      POSTGRES_SEEDS: temporal-postgres
      POSTGRES_USER: postgres
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/tuning.yaml
    configs:
      - { source: temporal-tuning, target: /etc/temporal/tuning.yaml }
    ports: ['127.0.0.1:7233:7233']
    healthcheck:
      <<: *often
      test: [CMD, nc, -z, 127.0.0.1, '7233']

  temporal-namespace:
    image: temporalio/admin-tools:1.31.0
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    # The port opens a little before the server takes requests.
    entrypoint: [sh, -c]
    command:
      - |
        for attempt in $$(seq 30); do
          temporal operator namespace describe --namespace default && exit
          temporal operator namespace create --namespace default
          sleep 2
        done
        exit 1

  temporal-ui:
    image: temporalio/ui:2.49.1
    depends_on:
      temporal-namespace: { condition: service_completed_successfully }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ['127.0.0.1:8233:8080']
    healthcheck:
      <<: *often
      test: [CMD, nc, -z, 127.0.0.1, '8080']

configs:
  # With the defaults, a short timer takes 1 s and a hop to an activity 100 ms.
  temporal-tuning:
    content: |
      history.timerProcessorMaxTimeShift: [{ value: 10ms }]
      history.timerProcessorMaxPollRPS: [{ value: 1000 }]
      history.transferProcessorMaxPollRPS: [{ value: 1000 }]

volumes:
  control:
  postgres-eu-1:
  postgres-eu-2:
  valkey-eu-1:
  valkey-eu-2:
  temporal-postgres:
