import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Kysely, Migrator, PostgresDialect, sql, type Migration, type PostgresPool } from 'kysely';
import type { Database } from './postgres';

/** Applies the numbered SQL files of a folder that `schema` has not seen. Refuses a newer schema. */
export async function migrate(db: Database, schema: string, folder: string): Promise<void> {
  const migrations: Record<string, Migration> = {};
  for (const file of await readdir(folder)) {
    const text = await readFile(join(folder, file), 'utf8');
    migrations[file] = { up: async (tx) => void (await sql.raw(text).execute(tx)) };
  }
  const pool: PostgresPool = { connect: () => db.connect(), end: async () => {} };
  const { error } = await new Migrator({
    db: new Kysely({ dialect: new PostgresDialect({ pool }) }),
    provider: { getMigrations: async () => migrations },
    migrationTableSchema: schema,
    migrationTableName: 'migrations',
    migrationLockTableName: 'migration_lock',
  }).migrateToLatest();
  if (error) throw error;
}
