import type { FinalStatus, IsolationOptions } from '../domain/operation';
import { freeze } from './freeze';
import type { OperationInput } from './messages';
import { brief, long } from './steps';
import { Supervisor } from './supervisor';

export async function isolateOrganization(input: OperationInput<IsolationOptions>): Promise<FinalStatus> {
  const supervisor = new Supervisor(input);
  const { operation } = supervisor;
  const { dryRun } = input.options;

  await supervisor.decide(async () => {
    await long.planIsolation(operation);
    if (dryRun) return;
    await freeze(supervisor);
    await long.commitIsolation(operation); // One transaction, so there is nothing to undo but the hold.
  });

  return supervisor.conclude(async () => {
    if (!dryRun) {
      await brief.releaseHold(operation);
      await long.deliverCarriedJobs(operation);
    }
    return supervisor.finish();
  });
}
