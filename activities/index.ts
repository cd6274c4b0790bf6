import type { OperationRef } from '../domain/operation';
import type { Launcher } from '../services/admission';
import { logAbout } from '../services/log';
import type { Platform } from '../services/platform';
import { attemptStep, requireUndecided, runActivity, type Attempt } from './attempt';
import { settleClaims } from './claims';
import { cancelCi, drainJobs } from './drain';
import { eraseJobs, eraseRows, proveErasure, reportFailure } from './erasure/erase';
import { checkErasure, planErasure, sealEverywhere, startDeletion } from './erasure/survey';
import { evacuationActivities, type EvacuationActivities } from './evacuation';
import { syncFence } from './fence';
import { confirmReadOnly, startReadOnly } from './freeze';
import { copyStores, discardStores, eraseStores, recopyStores, syncStores } from './hooks';
import { commitIsolation, planIsolation } from './isolation';
import { applyCommand } from './lifecycle';
import { handOverMigrations, pauseMigrations, resumeMigrations } from './move/background';
import { startCapture } from './move/capture';
import { copyTables } from './move/copy';
import { keepUp } from './move/follow';
import { foreseeBlockers } from './move/foresee';
import { checkCells, checkRows, concludeDryRun, purgeLeftover } from './move/preflight';
import { carryLateJobs, clearLog, discardCopy, purgeSource, retireFence } from './move/purge';
import { applyLastRound, awaitReplicas, flipTopology, sealSource } from './move/switch';
import { verifyCopy } from './move/verify';
import { draftNotice, sendNotice } from './notice';
import * as operationSteps from './operation';
import { finishDeletion, finishRemoval } from './people';
import { awaitCreation, provision } from './provision';
import { registryActivities, type RegistryActivities } from './registry';
import { deliverJobs } from './transit';

/** These lead up to an operation's outcome. Replayed after it they do nothing, and after an undo they refuse. */
const undecidedSteps = {
  checkCells,
  purgeLeftover,
  startCapture,
  checkRows,
  concludeDryRun,
  copyTables,
  verifyCopy,
  copyStores,
  recopyStores,
  foreseeBlockers,
  keepUp,
  pauseMigrations,
  startReadOnly,
  cancelCi,
  drainJobs,
  confirmReadOnly,
  sealSource,
  syncStores,
  applyLastRound,
  awaitReplicas,
  flipTopology,
  checkErasure,
  planErasure,
  sealEverywhere,
  startDeletion,
  planIsolation,
  commitIsolation,
};
const otherSteps = {
  ...operationSteps,
  discardCopy,
  discardStores,
  clearLog,
  retireFence,
  handOverMigrations,
  resumeMigrations,
  carryLateJobs,
  purgeSource,
  eraseJobs,
  eraseRows,
  eraseStores,
  proveErasure,
  reportFailure,
  draftNotice,
};
const organizationSteps = {
  awaitCreation,
  provision,
  applyCommand,
  settleClaims,
  finishRemoval,
  finishDeletion,
  syncFence,
  deliverJobs,
  sendNotice,
};

/** As a workflow sees them: the first argument says what to act on, and the worker supplies the rest. */
export type Activities = EvacuationActivities &
  RegistryActivities & {
    [Name in keyof (typeof undecidedSteps & typeof otherSteps)]: (typeof undecidedSteps &
      typeof otherSteps)[Name] extends (attempt: never, ...rest: infer Rest) => infer Result
      ? (operation: OperationRef, ...rest: Rest) => Result
      : never;
  } & {
    [Name in keyof typeof organizationSteps]: (typeof organizationSteps)[Name] extends (
      platform: Platform,
      ...rest: infer Rest
    ) => infer Result
      ? (...rest: Rest) => Result
      : never;
  };

type Step<Context> = (context: Context, ...rest: unknown[]) => Promise<unknown>;

function bind<Context, Subject>(steps: object, wrap: (step: Step<Context>) => Step<Subject>): object {
  return Object.fromEntries(Object.entries(steps).map(([name, step]) => [name, wrap(step as Step<Context>)]));
}

export function createActivities(platform: Platform, workflows: Launcher): Activities {
  const ofOperation =
    (step: Step<Attempt>, canBeUndone = false): Step<OperationRef> =>
    (ref, ...rest) =>
      logAbout({ correlation_id: ref.id }, () =>
        attemptStep(platform, ref, (attempt) => step(attempt, ...rest), canBeUndone),
      );
  const whileUndecided = (step: Step<Attempt>): Step<OperationRef> =>
    ofOperation(async (attempt, ...rest) => {
      if (attempt.operation.outcome === 'committed') return [];
      requireUndecided(attempt.operation);
      return step(attempt, ...rest);
    }, true);
  const ofOrganization =
    (step: Step<Platform>): Step<string> =>
    (id, ...rest) =>
      runActivity(id, () => step(platform, id, ...rest));

  return {
    ...bind(undecidedSteps, whileUndecided),
    ...bind(otherSteps, ofOperation),
    ...bind(organizationSteps, ofOrganization),
    ...evacuationActivities(platform, workflows),
    ...registryActivities(platform),
  } as Activities;
}
