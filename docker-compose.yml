# Cellwright and the example on two cells. Every port is on loopback. See docs/deploying.md.
name: cellwright

x-password: &password ${STACK_PASSWORD:?choose a password for the databases and put it in .env}
x-token: &token ${CELLWRIGHT_TOKEN:?choose an admin token and put it in .env}
x-router-token: &router-token ${ROUTER_TOKEN:?choose a token for the router and put it in .env}
x-hook-secret: &hook-secret ${HOOK_SECRET:?choose a secret for the hooks and put it in .env}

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

x-image: &image
  build: .
  init: true
  restart: unless-stopped

x-cellwright: &cellwright
  <<: *image
  environment:
    CELLWRIGHT_CONFIG: /etc/cellwright/cellwright.yml
    CELLWRIGHT_TOKEN: *token
    ROUTER_TOKEN: *router-token
    HOOK_SECRET: *hook-secret
    STACK_PASSWORD: *password
  volumes:
    - ./deploy/cellwright.yml:/etc/cellwright/cellwright.yml:ro
    - ./example/tenancy.yml:/etc/cellwright/tenancy.yml:ro
  depends_on:
    setup: { condition: service_completed_successfully }
    temporal-namespace: { condition: service_completed_successfully }

x-example: &example
  <<: *image
  volumes: ['repositories:/repositories']
  healthcheck:
    <<: *often
    test: [CMD, curl, --fail, --silent, 'http://127.0.0.1:3000/healthz']

x-listen: &listen
  HOST: 0.0.0.0
  PORT: 3000

services:
  setup:
    <<: *cellwright
    restart: 'no'
    command: [sh, -ec, 'cellwright install; cellwright adopt --cell eu-1']
    depends_on:
      control: { condition: service_healthy }
      postgres-eu-1: { condition: service_healthy }
      postgres-eu-2: { condition: service_healthy }

  api:
    <<: *cellwright
    command: [cellwright, api]
    # Any free port, so that there can be replicas: `docker compose port api 8080` tells which.
    ports: ['127.0.0.1::8080']
    healthcheck:
      <<: *often
      test: [CMD, curl, --fail, --silent, 'http://127.0.0.1:8080/readyz']

  worker:
    <<: *cellwright
    command: [cellwright, worker]
    healthcheck:
      <<: *often
      test: [CMD, curl, --fail, --silent, 'http://127.0.0.1:8081/readyz']

  example-eu-1:
    <<: *example
    command: [node, dist/example/main.js]
    environment:
      <<: *listen
      DATABASE_URL: postgres://postgres:${STACK_PASSWORD}@postgres-eu-1:5432/postgres
      REDIS_URL: redis://default:${STACK_PASSWORD}@valkey-eu-1:6379
      REPOSITORIES_DIR: /repositories/eu-1
    depends_on:
      setup: { condition: service_completed_successfully }
      valkey-eu-1: { condition: service_healthy }

  example-eu-2:
    <<: *example
    command: [node, dist/example/main.js]
    environment:
      <<: *listen
      DATABASE_URL: postgres://postgres:${STACK_PASSWORD}@postgres-eu-2:5432/postgres
      REDIS_URL: redis://default:${STACK_PASSWORD}@valkey-eu-2:6379
      REPOSITORIES_DIR: /repositories/eu-2
    depends_on:
      setup: { condition: service_completed_successfully }
      valkey-eu-2: { condition: service_healthy }

  hooks:
    <<: *example
    command: [node, dist/example/hooks.js]
    environment:
      <<: *listen
      HOOK_SECRET: *hook-secret
      REPOSITORIES_DIRS: '{ "eu-1": "/repositories/eu-1", "eu-2": "/repositories/eu-2" }'

  router:
    <<: *example
    command: [node, dist/example/router/main.js]
    environment:
      <<: *listen
      CELLWRIGHT_URL: http://api:8080
      CELLWRIGHT_TOKEN: *router-token
      HOLD_MS: 20000
    volumes: []
    ports: ['127.0.0.1:3000:3000']
    depends_on:
      api: { condition: service_healthy }
      example-eu-1: { condition: service_healthy }
      example-eu-2: { condition: service_healthy }

  control:
    <<: *postgres
    ports: ['127.0.0.1:5440:5432']
    volumes: ['control:/var/lib/postgresql/data']

  postgres-eu-1:
    <<: *postgres
    ports: ['127.0.0.1:5441:5432']
    volumes:
      - postgres-eu-1:/var/lib/postgresql/data
      - ./example/schema.sql:/docker-entrypoint-initdb.d/1-schema.sql:ro
      - ./deploy/seed.sql:/docker-entrypoint-initdb.d/2-seed.sql:ro
      - ./example/seed.sql:/example/seed.sql:ro

  postgres-eu-2:
    <<: *postgres
    ports: ['127.0.0.1:5442:5432']
    volumes:
      - postgres-eu-2:/var/lib/postgresql/data
      - ./example/schema.sql:/docker-entrypoint-initdb.d/1-schema.sql:ro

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
  repositories:
  control:
  postgres-eu-1:
  postgres-eu-2:
  valkey-eu-1:
  valkey-eu-2:
  temporal-postgres:
