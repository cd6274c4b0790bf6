// Rows that several organizations use. A move adds those that the destination lacks, and changes none.
import type { Session } from '../../postgres';
import { columnList } from '../ownership';
import { writing } from '../sessions';
import { deferredConflicts } from './conflicts';
import { keysOf, lacking, outgoingProblems, type Bring, type Ends, type Wanted } from './references';
import { copyRows, type Route } from './transfer';

/** Copies rows, and those that they refer to in turn, in a transaction of their own: all of them or, in a dry run, none. */
export function bringShared(route: Route, source: Session, dryRun = false): Bring {
  return (wanted) =>
    writing(route.destination, async (destination) => {
      // Another move may need the same rows, and may have brought them by the time the lock is ours.
      await destination.run(
        `select pg_advisory_xact_lock(hashtext('cellwright shared rows')); savepoint bringing`,
      );
      const missing = await lacking(destination, wanted);
      const problems = missing ? await copyShared({ ...route, source, destination }, missing) : [];
      if (dryRun || problems.length > 0) await destination.run('rollback to bringing');
      return problems;
    });
}

async function copyShared(ends: Ends & { destination: Session }, wanted: Wanted): Promise<string[]> {
  const rows = {
    table: wanted.table,
    where: `(${columnList(wanted.columns)}) in (select * from ${keysOf(wanted)})`,
  };
  await copyRows(ends.source, ends.destination, rows);
  return [
    ...(await deferredConflicts(ends.destination, rows)),
    ...(await outgoingProblems(ends, rows, (further) => copyShared(ends, further))),
  ];
}
