import { installedName } from '../../db/cell/migrate';
import { maySignal } from '../../db/cell/privileges';
import { readRanges, type Allotment } from '../../db/control/id-ranges';
import { controlVintage } from '../../db/control/migrate';
import { bindNames } from '../../db/placeholders';
import { exists, hasCode } from '../../db/postgres';
import { driftProblems, driftWarnings } from '../../domain/drift';
import { missingIndexes } from '../../domain/indexes';
import { rootKey } from '../../domain/schema';
import { moveProblems, readSchema, requireOwnDatabase, VINTAGE_PROBLEMS } from '../../services/checks';
import { describeFailure } from '../../services/failure';
import { shortSequences, unconfinedSequences, type Fitted } from '../../services/id-ranges';
import type { Cell, Platform } from '../../services/platform';
import { Readiness } from '../../services/readiness';
import { requireDistinct } from './install';

const NIL_UUID = '00000000-0000-0000-0000-000000000000';
const EXPLAINING = `begin read only; set local lock_timeout = '3s'`;

class Findings {
  readonly errors = new Set<string>();
  readonly warnings = new Set<string>();

  add(severity: 'errors' | 'warnings', place: string, problems: string[]): void {
    for (const problem of problems) this[severity].add(`${place}: ${problem}`);
  }

  /** A check that fails is itself a finding, and the others go on. */
  async attempt<T>(place: string, inspect: () => Promise<T>): Promise<T | undefined> {
    try {
      return await inspect();
    } catch (error) {
      const { code, message } = describeFailure(error);
      this.add('errors', place, [
        code === 'unavailable' ? `${message} Check its URL, and that it runs.` : message,
      ]);
      return undefined;
    }
  }
}

/** Everything that is wrong, each with its remedy. Changes nothing. */
export async function check(platform: Platform): Promise<Record<'errors' | 'warnings', string[]>> {
  const found = new Findings();
  const ranges = await found.attempt('control', async () => {
    const vintage = await controlVintage(platform.control);
    found.add('errors', 'control', VINTAGE_PROBLEMS[vintage]);
    return vintage === 'absent' ? undefined : readRanges(platform.control);
  });
  const cells = await Promise.all(
    platform.cells.map(async (cell) => {
      await checkReplicas(found, cell);
      return found.attempt(cell.name, () => checkCell(found, platform, cell, ranges));
    }),
  );
  const fitted = cells.filter((it) => it !== undefined);
  await found.attempt('cells', () => requireDistinct(fitted.map(({ cell }) => cell)));
  for (const source of fitted) {
    for (const destination of fitted.filter((other) => other !== source)) {
      const place = `from ${source.cell.name} to ${destination.cell.name}`;
      found.add('errors', place, driftProblems(source.schema, destination.schema));
      found.add('warnings', place, driftWarnings(source.schema, destination.schema));
    }
  }
  return { errors: [...found.errors].sort(), warnings: [...found.warnings].sort() };
}

async function checkCell(
  found: Findings,
  platform: Platform,
  cell: Cell,
  ranges?: Allotment[],
): Promise<Fitted> {
  const { name, db } = cell;
  requireOwnDatabase(cell, (await installedName(db)) ?? name);
  const schema = await readSchema(platform, cell);
  const fitted = { cell, schema };
  found.add('errors', `${name}: ${platform.config.tenancy}`, schema.problems);
  for (const problem of await moveProblems(cell, schema)) found.errors.add(problem);
  found.add('warnings', name, missingIndexes(schema));
  if (!(await maySignal(db)))
    found.add('warnings', name, [
      `kill may be unable to end the application's transactions; grant pg_signal_backend to Cellwright's role.`,
    ]);
  found.add('errors', name, [
    ...(await statementProblems(platform, cell)),
    ...(await unreadable(platform, fitted)),
  ]);
  if (ranges) {
    found.add('errors', name, await unconfinedSequences(fitted, ranges));
    found.add('warnings', name, await shortSequences(fitted, ranges));
  }
  return fitted;
}

async function checkReplicas(found: Findings, { name, replicas }: Cell): Promise<void> {
  for (const replica of replicas) {
    if (await found.attempt(name, () => exists(replica, 'select where not pg_is_in_recovery()')))
      found.add('errors', name, [`${replica.label} is a primary; correct its URL.`]);
  }
}

/** Has PostgreSQL plan each configured statement, which runs none. */
async function statementProblems({ config }: Platform, { db }: Cell): Promise<string[]> {
  const statements = Object.entries(config.claims).map(([type, sql]) => ({
    key: `claims.${type}`,
    bound: bindNames(`explain ${sql}`, { value: null, organizationId: null }),
  }));
  if (config.provision)
    statements.push({
      key: 'provision',
      bound: bindNames(`explain ${config.provision}`, { id: null, name: null, path: null }),
    });

  const problems = [];
  for (const { key, bound } of statements) {
    try {
      await db.transaction((tx) => tx.run(...bound), { begin: EXPLAINING });
    } catch (error) {
      // A domain may reject the nulls that stand for real values.
      if (hasCode(error, '23')) continue;
      if (!hasCode(error, '42', '22', '3F', '0A')) throw error;
      problems.push(`${key} does not fit the schema (${error.message}); correct the statement.`);
    }
  }
  return problems;
}

/** Takes the reading that a cutover would, of the job stores and the `cutover` tables. */
async function unreadable(platform: Platform, { cell, schema }: Fitted): Promise<string[]> {
  const [root] = schema.tables;
  const anyId = root && rootKey(root).baseType === 'uuid' ? NIL_UUID : '0';
  const { blockers } = await new Readiness(platform, cell, anyId).cutover([]);
  return blockers
    .filter(({ kind }) => kind === 'unreadable')
    .map(({ queue = '', detail }) =>
      cell.stores.has(queue)
        ? `job store ${queue} cannot be read (${detail}); check its URL, and that it runs.`
        : `cutover.${queue} does not fit the schema (${detail}); correct it.`,
    );
}
