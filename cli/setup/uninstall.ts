import { readCatalog } from '../../db/cell/catalog';
import { alter } from '../../db/cell/ddl';
import { installedName } from '../../db/cell/migrate';
import { dropSchema, readDependents } from '../../db/cell/removal';
import { dropStatements } from '../../db/cell/triggers';
import { barOperations, fenceUsers, inTurnToInstall } from '../../db/control/installation';
import { isApplications } from '../../domain/catalog';
import { refuseIfAny } from '../../domain/errors';
import { requireOwnDatabase } from '../../services/checks';
import type { Cell, Platform } from '../../services/platform';

const HEADING = 'Nothing was uninstalled';

/** Goes by the catalog, so it works whatever has become of the map. */
export function uninstall({ control, cells }: Platform): Promise<{ name: string; tables: number }[]> {
  return inTurnToInstall(control, async (tx) => {
    const dependents = await Promise.all(cells.map(dependentsIn));
    // Asked before the lock as well, which would hold up a running operation.
    refuseIfAny('operation_in_progress', HEADING, [...(await fenceUsers(tx)), ...dependents.flat()]);
    await barOperations(tx);
    refuseIfAny('operation_in_progress', HEADING, await fenceUsers(tx));

    const done = [];
    for (const cell of cells) done.push({ name: cell.name, tables: await unfit(cell) });
    return done;
  });
}

async function dependentsIn(cell: Cell): Promise<string[]> {
  requireOwnDatabase(cell, (await installedName(cell.db)) ?? cell.name);
  return (await readDependents(cell.db)).map(
    (name) => `${cell.name}: ${name} uses the schema cellwright; change or drop it.`,
  );
}

async function unfit({ db }: Cell): Promise<number> {
  const fenced = (await readCatalog(db)).filter(
    (table) => isApplications(table) && dropStatements(table).length > 0,
  );
  for (const table of fenced) await alter(db, table.sql, (tx) => tx.run(dropStatements(table).join(';')));
  await dropSchema(db);
  return fenced.length;
}
