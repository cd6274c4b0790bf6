import type { FinalStatus } from '../domain/operation';
import type { OperationInput } from './messages';
import { brief, long } from './steps';
import { Supervisor } from './supervisor';

/** Takes an organization to `read_only`. A move calls this directly: a child workflow would lengthen its pause. */
export async function freeze(supervisor: Supervisor): Promise<void> {
  supervisor.phase = 'draining';
  await brief.startReadOnly(supervisor.operation);
  await brief.cancelCi(supervisor.operation);
  await supervisor.clear('drainJobs');
  await supervisor.clear('confirmReadOnly');
}

export async function freezeOrganization(input: OperationInput): Promise<FinalStatus> {
  const supervisor = new Supervisor(input, 'draining');
  const outcome = await supervisor.decide(() => freeze(supervisor));

  return supervisor.conclude(async () => {
    if (outcome === 'undone') {
      await brief.releaseHold(supervisor.operation);
      await long.deliverCarriedJobs(supervisor.operation);
    }
    return supervisor.finish();
  });
}
