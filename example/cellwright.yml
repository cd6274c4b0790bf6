# What Cellwright must know of this application. `demo` and `dev` add the addresses.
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
