import { LATER_KINDS, WAITING_KINDS } from '../domain/drain';
import type { FinalStatus, MoveOptions } from '../domain/operation';
import { freeze } from './freeze';
import type { OperationInput } from './messages';
import { startRetirement } from './retire';
import { brief, long } from './steps';
import { Supervisor } from './supervisor';

export async function moveOrganization(input: OperationInput<MoveOptions>): Promise<FinalStatus> {
  const { options } = input;
  const supervisor = new Supervisor(input);
  // Under another hold its jobs are parked, and would never drain.
  supervisor.waived = options.carryHolds ? WAITING_KINDS : options.carryJobs ? LATER_KINDS : [];

  const outcome = await supervisor.decide(() =>
    options.dryRun ? rehearse(supervisor) : move(supervisor, options),
  );

  return supervisor.conclude(() => {
    if (options.dryRun) return supervisor.finish();
    return outcome === 'committed' ? complete(supervisor, options) : undo(supervisor);
  });
}

async function move(supervisor: Supervisor, { autoApprove }: MoveOptions): Promise<void> {
  const { operation } = supervisor;
  await long.checkCells(operation);
  await long.purgeLeftover(operation);
  await supervisor.clear('startCapture');
  await long.checkRows(operation);

  supervisor.phase = 'copying';
  await long.copyTables(operation);
  await long.verifyCopy(operation);
  await supervisor.clear('copyStores');
  await supervisor.clear('foreseeBlockers', ['batch']);
  if (!autoApprove) {
    await supervisor.ask('awaiting_approval', [], () => long.keepUp(operation));
    await long.verifyCopy(operation); // An approval can take days.
    await supervisor.clear('recopyStores');
  }
  await brief.pauseMigrations(operation); // Now, so that no running batch is waited for inside the pause.
  await supervisor.clear('foreseeBlockers');

  await freeze(supervisor); // The pause begins.
  supervisor.phase = 'switching';
  await supervisor.clear('sealSource');
  await supervisor.clear('syncStores');
  await supervisor.clear('applyLastRound');
  await supervisor.clear('awaitReplicas');
  await brief.flipTopology(operation); // From here on, only forward.
}

async function complete(supervisor: Supervisor, { keepSourceMs }: MoveOptions): Promise<FinalStatus> {
  const { operation } = supervisor;
  await brief.releaseHold(operation); // The pause ends.
  await brief.retireFence(operation);
  await long.deliverCarriedJobs(operation);
  await long.handOverMigrations(operation);
  await brief.resumeMigrations(operation);
  return supervisor.finish(() => startRetirement(operation, keepSourceMs));
}

async function undo(supervisor: Supervisor): Promise<FinalStatus> {
  const { operation } = supervisor;
  await brief.releaseHold(operation);
  await brief.resumeMigrations(operation);
  await Promise.all([long.deliverCarriedJobs(operation), long.discardCopy(operation)]);
  await long.clearLog(operation, false);
  return supervisor.finish(() =>
    Promise.all([long.clearLog(operation, true), long.discardStores(operation)]),
  );
}

async function rehearse({ operation, waived }: Supervisor): Promise<void> {
  await long.checkCells(operation);
  await long.checkRows(operation);
  await long.concludeDryRun(operation, waived);
}
