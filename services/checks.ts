import { maySkipTriggers, readCatalog } from '../db/cell/catalog';
import { installedName } from '../db/cell/migrate';
import { triggerStatements, unavoidableTriggers } from '../db/cell/triggers';
import { Refusal, refuseIfAny } from '../domain/errors';
import { resolveSchema } from '../domain/resolve';
import type { Schema } from '../domain/schema';
import { loadTenancy } from './config';
import type { Cell, Platform } from './platform';

/** The map is read afresh each time, so that a running service follows the application's migrations. */
export async function readSchema({ config }: Platform, cell: Cell): Promise<Schema> {
  return resolveSchema(await loadTenancy(config), await readCatalog(cell.db));
}

/** The schema, if the map fits it. */
export async function loadSchema(platform: Platform, cell: Cell): Promise<Schema> {
  const schema = await readSchema(platform, cell);
  refuseIfAny(
    'invalid_configuration',
    `${platform.config.tenancy} does not fit cell ${cell.name}`,
    schema.problems,
  );
  return schema;
}

export async function requireInstalled(cell: Cell): Promise<void> {
  const name = await installedName(cell.db);
  if (name === null)
    throw new Refusal('not_installed', `Cell ${cell.name} is not set up; run cellwright install.`);
  requireOwnDatabase(cell, name);
}

export function requireOwnDatabase(cell: Cell, installedAs: string): void {
  if (installedAs === cell.name) return;
  const message = `The database of cell ${cell.name} was installed as cell ${installedAs}; correct its URL.`;
  throw new Refusal('invalid_configuration', message);
}

export function unfencedTables({ tables }: Schema): string[] {
  const unfenced = tables.filter((table) => triggerStatements(table).length > 0);
  return unfenced.map((table) => `${table.sql} lacks a current, enabled fence; run cellwright install.`);
}

/** What keeps a cell from being either end of a move. */
export async function cellProblems(cell: Cell, schema: Schema): Promise<string[]> {
  const problems = schema.tables.flatMap((table) => [
    !table.ownedByUs && `${table.sql} belongs to another role; grant that role to Cellwright's.`,
    table.hidesRows && `${table.sql} hides rows by row-level security; give Cellwright's role BYPASSRLS.`,
    ...unavoidableTriggers(table).map(
      (name) =>
        `${table.sql} has a trigger, ${name}, that a copy or purge would fire; make it an ordinary one.`,
    ),
  ]);
  problems.push(...unfencedTables(schema));
  if (!(await maySkipTriggers(cell.db))) {
    problems.push(
      `Cellwright's role cannot turn triggers off; GRANT SET ON PARAMETER session_replication_role to it.`,
    );
  }
  return problems.filter((problem) => problem !== false).map((problem) => `${cell.name}: ${problem}`);
}
