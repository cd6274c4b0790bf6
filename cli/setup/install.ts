import { alter } from '../../db/cell/ddl';
import { cellVintage, installedName, migrateCell, nameCell } from '../../db/cell/migrate';
import { writePolicy } from '../../db/cell/policy';
import { dropStatements, registration, tidyStatements, triggerStatements } from '../../db/cell/triggers';
import { confine, confinement } from '../../db/cell/sequences';
import { readRanges, saveRange } from '../../db/control/id-ranges';
import { inTurnToInstall } from '../../db/control/installation';
import { controlVintage, migrateControl } from '../../db/control/migrate';
import { registerCell } from '../../db/control/topology';
import { one } from '../../db/postgres';
import { isApplications } from '../../domain/catalog';
import { refuseIfAny } from '../../domain/errors';
import { isTenant, type Schema } from '../../domain/schema';
import { accessProblems, VINTAGE_PROBLEMS, loadSchema, requireOwnDatabase } from '../../services/checks';
import type { Cell, Platform } from '../../services/platform';
import { planRanges, type Fitted } from '../../services/id-ranges';

export interface Installation {
  cells: { name: string; tables: number; changed: number }[];
  warnings: string[];
}

interface Change {
  what: string;
  statements: string[];
}

function changesFor({ tables, catalog }: Schema): Change[] {
  const others = catalog.filter((table) => !isTenant(table));
  return [
    ...tables.map((table) => ({ what: table.sql, statements: triggerStatements(table) })),
    ...others.map((table) => ({ what: table.sql, statements: dropStatements(table) })),
  ].filter(({ statements }) => statements.length > 0);
}

/** URLs cannot tell, and neither can a cluster's identifier, which its clones keep. */
export async function requireDistinct(cells: Cell[]): Promise<void> {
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
  if ((await controlVintage(platform.control)) === 'newer')
    refuseIfAny('invalid_configuration', 'The control database cannot be migrated', VINTAGE_PROBLEMS.newer);
  await requireDistinct(platform.cells);
  return Promise.all(
    platform.cells.map(async (cell) => {
      requireOwnDatabase(cell, (await installedName(cell.db)) ?? cell.name);
      const fitted = { cell, schema: await loadSchema(platform, cell) };
      refuseIfAny('invalid_configuration', `Cell ${cell.name} cannot be fenced`, [
        ...((await cellVintage(cell.db)) === 'newer' ? VINTAGE_PROBLEMS.newer : []),
        ...(await accessProblems(fitted)),
      ]);
      return fitted;
    }),
  );
}

export function install(platform: Platform): Promise<Installation> {
  return inTurnToInstall(platform.control, () => installAlone(platform));
}

async function installAlone(platform: Platform): Promise<Installation> {
  const fitted = await survey(platform);
  await migrateControl(platform.control);
  const cells: Installation['cells'] = [];
  for (const { cell, schema } of fitted) {
    const changed = await fit(platform, cell);
    await writePolicy(cell.db, platform.config.maintenanceRoles);
    await registerCell(platform.control, cell.name, platform.config.cells[cell.name]?.address);
    cells.push({ name: cell.name, tables: schema.tables.filter(isApplications).length, changed });
  }
  const { added, unapplied, warnings } = await planRanges(fitted, await readRanges(platform.control));
  await platform.control.transaction(async (tx) => {
    for (const range of added) await saveRange(tx, range);
  });
  for (const { cell, sequence, range } of unapplied) await confine(cell.db, sequence, range);
  return { cells, warnings };
}

async function fit(platform: Platform, cell: Cell): Promise<number> {
  await migrateCell(cell.db);
  // Read again, since a migration may have added tenant tables of our own.
  const schema = await loadSchema(platform, cell);
  requireOwnDatabase(cell, await nameCell(cell.db, cell.name));
  await cell.db.transaction((tx) => tx.run(schema.tables.map(registration).join(';')));
  const changes = changesFor(schema);
  // A table at a time, so that no lock is held while waiting for the next.
  for (const { what, statements } of changes)
    await alter(cell.db, what, (tx) => tx.run(statements.join(';')));
  await cell.db.transaction((tx) => tx.run(tidyStatements(schema.tables).join(';')));
  return changes.filter(({ what }) => !what.startsWith('cellwright.')).length;
}

/** The statements that an install would run on the application's tables and sequences. */
export async function planInstall(platform: Platform): Promise<{ cell: string; statements: string[] }[]> {
  const fitted = await survey(platform);
  const known =
    (await controlVintage(platform.control)) === 'absent' ? [] : await readRanges(platform.control);
  const { unapplied } = await planRanges(fitted, known);
  return fitted.map(({ cell, schema }) => ({
    cell: cell.name,
    statements: [
      ...changesFor(schema).flatMap(({ statements }) => statements),
      ...unapplied
        .filter((it) => it.cell === cell)
        .map(({ sequence, range, issued }) => confinement(sequence, range, issued)),
    ],
  }));
}
