// How the application's own tables show CI jobs, background migrations and schema migrations.
import { z } from 'zod';

const name = z.string().min(1);
const value = z.union([z.string(), z.int().transform(String)]);

const ciSchema = z.strictObject({
  /** A tenant table. The tenancy map says whose each row is. */
  table: name,
  status: name.default('status'),
  cancelable: z.array(value).min(1),
  canceled: value,
  /** Statuses that cannot be canceled, and are not over either. */
  stopping: z.array(value).default([]),
  /** When the job was made, for its age. */
  since: name.optional(),
});
export type CiTable = z.infer<typeof ciSchema>;

const backgroundSchema = z.strictObject({
  table: name,
  id: name.default('id'),
  status: name.default('status'),
  active: value,
  paused: value,
  finished: z.array(value).min(1),
  /** The columns by which two cells know a migration for the same one. The first names it. */
  identity: z.array(name).min(1),
  /** The first and last key that a migration covers. */
  range: z.strictObject({ min: name, max: name }).optional(),
  /** Its record of progress. Deleting a migration's batches must make it start over. */
  batches: z.strictObject({
    table: name,
    id: name.default('id'),
    migration: name,
    status: name.default('status'),
    running: z.array(value).min(1),
    since: name.optional(),
  }),
});
export type BackgroundMigrations = z.infer<typeof backgroundSchema>;

const schemaMigrationsSchema = z.strictObject({
  /** A query for the version of each migration that a cell has applied. */
  applied: name.optional(),
  /** A query for the name of each that has begun and not finished. */
  unfinished: name.optional(),
});

const GITLAB_CI = {
  cancelable: [
    'created',
    'waiting_for_resource',
    'preparing',
    'waiting_for_callback',
    'pending',
    'running',
    'scheduled',
  ],
  canceled: 'canceled',
  stopping: ['canceling'],
  since: 'created_at',
};

const GITLAB = {
  ci: [
    { table: 'p_ci_builds', ...GITLAB_CI },
    { table: 'p_ci_pipelines', ...GITLAB_CI },
  ],
  backgroundMigrations: {
    table: 'batched_background_migrations',
    active: 1,
    paused: 0,
    finished: [3, 6],
    identity: ['job_class_name', 'table_name', 'column_name', 'job_arguments'],
    range: { min: 'min_value', max: 'max_value' },
    batches: {
      table: 'batched_background_migration_jobs',
      migration: 'batched_background_migration_id',
      running: [1],
      since: 'started_at',
    },
  },
  schemaMigrations: { applied: 'select version from schema_migrations' },
};

/** A key beside the preset replaces the preset's. */
export const cutoverSchema = z
  .looseObject({ preset: z.literal('gitlab').optional() })
  .transform(({ preset, ...own }): Record<string, unknown> => ({ ...(preset && GITLAB), ...own }))
  .pipe(
    z.strictObject({
      ci: z.array(ciSchema).default([]),
      backgroundMigrations: backgroundSchema.optional(),
      schemaMigrations: schemaMigrationsSchema.default({}),
    }),
  );
