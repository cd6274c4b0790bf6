import { boundaryProblems } from '../db/cell/boundary';
import { saveFindings } from '../db/control/findings';
import { cutTies, lockTies, surveyTies } from '../db/control/isolation';
import { decideOutcome, type IsolationRecord } from '../db/control/operations';
import { reportProgress } from '../db/control/progress';
import { refuseIfAny } from '../domain/errors';
import { SYSTEM } from '../domain/lifecycle';
import { loadSchema } from '../services/checks';
import { advance, type Attempt } from './attempt';
import { eachOccupied } from './tables';

const HEADING = 'The organization cannot be isolated';

async function crossingRows(attempt: Attempt): Promise<string[]> {
  const { platform, operation } = attempt;
  const { id, organizationId, source } = operation;
  await reportProgress(platform.control, id, { step: 'looking for links' });
  const schema = await loadSchema(platform, platform.cell(source));
  const problems = await eachOccupied(attempt, source, schema, (tx, table) =>
    boundaryProblems({ schema, organizationId }, tx, table),
  );
  return problems.flat();
}

/** Records what would change. A dry run ends here, and so does an isolation that has an obstacle. */
export async function planIsolation(attempt: Attempt<IsolationRecord>): Promise<void> {
  const { id, organizationId, options } = attempt.operation;
  const crossing = await crossingRows(attempt);
  const ties = await surveyTies(attempt.platform.control, organizationId);
  const obstacles = [...ties.obstacles, ...crossing];
  await advance(attempt, async (tx, _, operation) => {
    await saveFindings(tx, id, { plan: ties.plan, obstacles });
    if (options.dryRun) await decideOutcome(tx, operation, SYSTEM);
  });
  if (!options.dryRun) refuseIfAny('not_isolable', HEADING, obstacles);
}

/** Looks again, since the organization was writable after its plan was made, and then changes all or nothing. */
export async function commitIsolation(attempt: Attempt<IsolationRecord>): Promise<void> {
  refuseIfAny('not_isolable', HEADING, await crossingRows(attempt));
  await advance(attempt, async (tx, { id }, operation) => {
    await lockTies(tx, id);
    const { plan, obstacles } = await surveyTies(tx, id);
    refuseIfAny('not_isolable', HEADING, obstacles);
    await cutTies(tx, id, operation.actor);
    await saveFindings(tx, operation.id, { plan });
    await decideOutcome(tx, operation, SYSTEM);
  });
}
