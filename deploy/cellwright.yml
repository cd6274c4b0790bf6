# The configuration of docker-compose.yml.
control: postgres://postgres:${STACK_PASSWORD}@control:5432/postgres
temporal: { address: 'temporal:7233' }
api:
  listen: 0.0.0.0:8080
  adminToken: ${CELLWRIGHT_TOKEN}
  tokens: [{ name: router, token: '${ROUTER_TOKEN}', role: reader }]
worker: { listen: '127.0.0.1:8081' }
tenancy: tenancy.yml
hooks: [{ name: git, url: 'http://hooks:3000', secret: '${HOOK_SECRET}' }]
cells:
  eu-1:
    database: postgres://postgres:${STACK_PASSWORD}@postgres-eu-1:5432/postgres
    address: http://example-eu-1:3000
    queues: [{ kind: bullmq, cellWide: [cron], url: 'redis://default:${STACK_PASSWORD}@valkey-eu-1:6379' }]
  eu-2:
    database: postgres://postgres:${STACK_PASSWORD}@postgres-eu-2:5432/postgres
    address: http://example-eu-2:3000
    queues: [{ kind: bullmq, cellWide: [cron], url: 'redis://default:${STACK_PASSWORD}@valkey-eu-2:6379' }]

# As in example/cellwright.yml.
maintenanceRoles: [example_migrator]
cutover:
  ci:
    - table: public.pipelines
      cancelable: [pending, running]
      canceled: canceled
      since: created_at
  backgroundMigrations:
    table: background_migrations
    active: active
    paused: paused
    finished: [finished]
    identity: [name]
    range: { min: min_id, max: max_id }
    batches: { table: migration_batches, migration: migration_id, running: [running], since: started_at }
  schemaMigrations:
    applied: select version from schema_migrations
