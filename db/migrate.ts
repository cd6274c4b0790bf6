import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Kysely, Migrator, PostgresDialect, sql, type Migration, type PostgresPool } from 'kysely';
import { hasCode, SQLSTATE, type Database } from './postgres';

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

export type Vintage = 'absent' | 'older' | 'current' | 'newer';

/** How `schema` compares with the migrations in a folder. */
export async function vintageOf(db: Database, schema: string, folder: string): Promise<Vintage> {
  const files = await readdir(folder);
  try {
    const applied = await db.rows<{ name: string }>(`select name from ${schema}.migrations`);
    if (applied.some(({ name }) => !files.includes(name))) return 'newer';
    if (applied.length === 0) return 'absent';
    return applied.length < files.length ? 'older' : 'current';
  } catch (error) {
    if (hasCode(error, SQLSTATE.undefinedTable)) return 'absent';
    throw error;
  }
}
