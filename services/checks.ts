import { readCatalog } from '../db/cell/catalog';
import { maySkipTriggers, missingGrants } from '../db/cell/privileges';
import type { Vintage } from '../db/migrate';
import { sequencesOf, type Fitted } from './id-ranges';
import { cellVintage, installedName } from '../db/cell/migrate';
import { triggerStatements, unavoidableTriggers } from '../db/cell/triggers';
import type { Table } from '../domain/catalog';
import { Refusal, refuseIfAny } from '../domain/errors';
import { resolveSchema } from '../domain/resolve';
import type { Schema } from '../domain/schema';
import { readTenancy } from './config';
import type { Cell, Platform } from './platform';

/** The map is read afresh each time, so that a running service follows the application's migrations. */
export async function readSchema({ config }: Platform, cell: Cell): Promise<Schema> {
  const { tenancy, unreadable, problems } = await readTenancy(config);
  const schema = resolveSchema(tenancy, await readCatalog(cell.db));
  const isEcho = (problem: string): boolean =>
    unreadable.some((name) => problem.startsWith(`tables.${name}: is undecided`));
  return { ...schema, problems: [...problems, ...schema.problems.filter((problem) => !isEcho(problem))] };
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

export const VINTAGE_PROBLEMS: Record<Vintage, string[]> = {
  absent: ['Cellwright is not installed; run cellwright install.'],
  older: ['An older version of Cellwright is installed; run cellwright install.'],
  current: [],
  newer: ['A newer version of Cellwright is installed; upgrade this one.'],
};

/** What Cellwright's role lacks to fence a cell. A policy would hide a row's parent from the fence. */
export async function accessProblems(fitted: Fitted): Promise<string[]> {
  const { tables, shared } = fitted.schema;
  return [
    ...[...tables, ...(await sequencesOf(fitted))]
      .filter(({ ownedByUs }) => !ownedByUs)
      .map(({ sql }) => `${sql} belongs to another role; grant that role to Cellwright's.`),
    ...[...tables, ...shared]
      .filter(({ hidesRows }) => hidesRows)
      .map(({ sql }) => `${sql} hides rows by row-level security; give Cellwright's role BYPASSRLS.`),
    ...(await missingGrants(fitted.cell.db, fitted.schema)).map(
      (grant) => `A privilege is missing; run: ${grant};`,
    ),
  ];
}

/** What keeps rows from being copied into a cell, or deleted from it. */
export async function cellProblems(cell: Cell, schema: Schema): Promise<string[]> {
  const vintage = await cellVintage(cell.db);
  const problems = [
    ...VINTAGE_PROBLEMS[vintage],
    ...(await accessProblems({ cell, schema })),
    ...(vintage === 'absent' ? [] : unfencedTables(schema)),
    ...schema.tables.flatMap((table) =>
      unavoidableTriggers(table).map((name) => unavoidable(table, 'trigger', name)),
    ),
  ];
  if (!(await maySkipTriggers(cell.db))) {
    problems.push(
      `Cellwright's role cannot turn triggers off; GRANT SET ON PARAMETER session_replication_role to it.`,
    );
  }
  return problems.map((problem) => `${cell.name}: ${problem}`);
}

/** What keeps a cell from being either end of a move. An erasure needs less, since it recounts what it deleted. */
export async function moveProblems(cell: Cell, schema: Schema): Promise<string[]> {
  const obstacles = [
    ...[...schema.tables, ...schema.shared].flatMap((table) =>
      table.unavoidableRules.map((name) => unavoidable(table, 'rule', name)),
    ),
    ...schema.shared.flatMap((table) =>
      unavoidableTriggers(table).map((name) => unavoidable(table, 'trigger', name)),
    ),
  ];
  return [...(await cellProblems(cell, schema)), ...obstacles.map((problem) => `${cell.name}: ${problem}`)];
}

function unavoidable({ sql }: Table, kind: 'trigger' | 'rule', name: string): string {
  return `${sql} has a ${kind}, ${name}, that a copy or purge would fire; make it an ordinary one.`;
}
