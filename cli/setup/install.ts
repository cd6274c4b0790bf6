import { alter } from '../../db/cell/ddl';
import { installedName, migrateCell, nameCell } from '../../db/cell/migrate';
import { writePolicy } from '../../db/cell/policy';
import { dropStatements, registration, tidyStatements, triggerStatements } from '../../db/cell/triggers';
import { migrateControl } from '../../db/control/migrate';
import { registerCell } from '../../db/control/topology';
import { one } from '../../db/postgres';
import { refuseIfAny } from '../../domain/errors';
import type { Schema } from '../../domain/schema';
import { loadSchema, requireOwnDatabase } from '../../services/checks';
import type { Cell, Platform } from '../../services/platform';
import { allotRanges, type Fitted } from './id-ranges';

export interface Installation {
  cells: { name: string; tables: number; changed: number }[];
  warnings: string[];
}

interface Change {
  what: string;
  statements: string[];
}

function changesFor({ tables, catalog }: Schema): Change[] {
  const others = catalog.filter(({ sql }) => !tables.some((table) => table.sql === sql));
  return [
    ...tables.map((table) => ({ what: table.sql, statements: triggerStatements(table) })),
    ...others.map((table) => ({ what: table.sql, statements: dropStatements(table) })),
  ].filter(({ statements }) => statements.length > 0);
}

/** URLs cannot tell, and neither can a cluster's identifier, which its clones keep. */
async function requireDistinct(cells: Cell[]): Promise<void> {
  const query = `select extract(epoch from pg_postmaster_start_time()) || ' ' || current_database() as identity`;
  const found = await Promise.all(
    cells.map(async ({ db }) => (await one<{ identity: string }>(db, query)).identity),
  );
  const problems = cells.flatMap((cell, index) => {
    const first = cells[found.indexOf(found[index]!)]!;
    return first === cell ? [] : [`cells ${first.name} and ${cell.name} are one database; correct a URL.`];
  });
  refuseIfAny('invalid_configuration', 'Each cell needs a database of its own', problems);
}

/** Reads every database first, so that a mistake anywhere changes nothing. */
async function survey(platform: Platform): Promise<Fitted[]> {
  await platform.control.rows('select');
  await requireDistinct(platform.cells);
  return Promise.all(
    platform.cells.map(async (cell) => {
      requireOwnDatabase(cell, (await installedName(cell.db)) ?? cell.name);
      return { cell, schema: await loadSchema(platform, cell) };
    }),
  );
}

export async function install(platform: Platform): Promise<Installation> {
  const fitted = await survey(platform);
  await migrateControl(platform.control);
  const cells: Installation['cells'] = [];
  for (const { cell, schema } of fitted) {
    const changed = await fit(cell, schema);
    await writePolicy(cell.db, platform.config.maintenanceRoles);
    await registerCell(platform.control, cell.name, platform.config.cells[cell.name]?.address);
    cells.push({ name: cell.name, tables: schema.tables.length, changed });
  }
  return { cells, warnings: await allotRanges(platform, fitted) };
}

async function fit(cell: Cell, schema: Schema): Promise<number> {
  await migrateCell(cell.db);
  requireOwnDatabase(cell, await nameCell(cell.db, cell.name));
  await cell.db.transaction((tx) => tx.run(schema.tables.map(registration).join(';')));
  const changes = changesFor(schema);
  // A table at a time, so that no lock is held while waiting for the next.
  for (const { what, statements } of changes)
    await alter(cell.db, what, (tx) => tx.run(statements.join(';')));
  await cell.db.transaction((tx) => tx.run(tidyStatements(schema.tables).join(';')));
  return changes.length;
}

/** The statements that an install would run on the application's tables. */
export async function planInstall(platform: Platform): Promise<{ cell: string; statements: string[] }[]> {
  return (await survey(platform)).map(({ cell, schema }) => ({
    cell: cell.name,
    statements: changesFor(schema).flatMap(({ statements }) => statements),
  }));
}
