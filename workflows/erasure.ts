import { condition, setHandler } from '@temporalio/workflow';
import type { ErasureOptions, FinalStatus } from '../domain/operation';
import { retrySignal, type OperationInput } from './messages';
import { notify } from './notice';
import { brief, fallible, long } from './steps';
import { failureOf, Supervisor } from './supervisor';

export async function hardDeleteOrganization(input: OperationInput<ErasureOptions>): Promise<FinalStatus> {
  const supervisor = new Supervisor(input);
  const { operation } = supervisor;
  let failed = false;
  setHandler(retrySignal, () => void (failed = false));

  const outcome = await supervisor.decide(async () => {
    if (input.options.dryRun) return long.planErasure(operation);
    await long.checkErasure(operation);
    await supervisor.clear('sealEverywhere');
    await brief.startDeletion(operation); // From here on, only forward.
  });

  return supervisor.conclude(async () => {
    while (outcome === 'committed' && !input.options.dryRun) {
      try {
        supervisor.phase = 'erasing';
        await fallible.eraseRows(operation);
        await fallible.eraseJobs(operation);
        await fallible.eraseStores(operation);
        await fallible.proveErasure(operation);
        break;
      } catch (error) {
        failed = true;
        supervisor.phase = 'failed';
        await brief.reportFailure(operation, failureOf(error));
        await notify(operation, 'failed');
        await condition(() => !failed);
      }
    }
    return supervisor.finish();
  });
}
