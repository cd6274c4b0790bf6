import type { ChildProcess } from 'node:child_process';
import { DATABASES } from './rig';
import type { Operator } from './scenarios';

export interface Strike {
  operator: Operator;
  kind: string;
  /** The worker that has reached the point. */
  worker: ChildProcess;
  /** Lets it go on. Otherwise it waits until the fault has been dealt. */
  release: () => void;
}

export interface Fault {
  /** May return what to do once the operation has ended. */
  deal(strike: Strike): Promise<void | (() => Promise<unknown>)>;
  /** It may rightly turn the operation back. */
  undoes?: boolean;
}

async function workflowOf({ operator, kind }: Strike) {
  const operation = await operator.latest(kind);
  return (
    operation && {
      operation,
      handle: (await operator.rig.deployment.temporal()).workflow.getHandle(operation.workflow),
    }
  );
}

const each = (names: readonly string[], label: string, fault: (name) => Fault) =>
  Object.fromEntries(names.map((name) => [`${label} ${name}`, fault(name)]));

/** An operator's request may have to wait for the step that is being held. */
const byOperator = (act: (strike: Strike) => Promise<void | (() => Promise<unknown>)>): Fault => ({
  undoes: true,
  deal: (strike) => (strike.release(), act(strike)),
});

export const FAULTS: Record<string, Fault> = {
  'kill worker': {
    async deal({ operator: { rig }, worker }) {
      await rig.deployment.kill(worker);
      await rig.addWorker();
    },
  },
  'stop worker gracefully': {
    async deal({ operator: { rig }, worker, release }) {
      release();
      await Promise.all([rig.deployment.kill(worker, 'SIGTERM'), rig.addWorker()]);
    },
  },
  // It wakes after the flip or the abort, and from then on there are two workers at once.
  'stall worker': {
    async deal({ operator: { rig }, worker }) {
      worker.kill('SIGSTOP');
      await rig.addWorker();
      return async () => void worker.kill('SIGCONT');
    },
  },
  'kill api': { deal: ({ operator }) => operator.rig.killApi() },
  ...each(['temporal', ...DATABASES, 'valkey-1', 'valkey-2'], 'restart', (name) => ({
    async deal({ operator, release }) {
      await operator.rig.servers[name].stop();
      release();
      await operator.rig.servers[name].start();
    },
  })),
  ...each(DATABASES, 'cut', (name) => ({ deal: async ({ operator }) => operator.rig.proxies[name].cut() })),
  // Each silent connection is found only by using it, so a pause may run out of attempts.
  ...each(DATABASES, 'silence', (name) => ({
    undoes: true,
    deal: async ({ operator }) => operator.rig.proxies[name].mute(),
  })),
  ...each(DATABASES, 'cut after commit to', (name) => ({
    deal: async ({ operator }) => operator.rig.proxies[name].afterNextCommit('cut'),
  })),
  ...each(DATABASES, 'silence after commit to', (name) => ({
    deal: async ({ operator }) => operator.rig.proxies[name].afterNextCommit('mute'),
  })),

  cancel: byOperator(
    async (strike) => void (await (await workflowOf(strike))?.handle.cancel().catch(() => {})),
  ),
  terminate: byOperator(async (strike) => {
    const workflow = await workflowOf(strike);
    await workflow?.handle.terminate().catch(() => {});
    if (workflow) await strike.operator.decide(workflow.operation, 'abort');
  }),
  'approve against abort': byOperator(async ({ operator, kind }) => {
    const operation = await operator.latest(kind);
    if (operation)
      await Promise.all(['approve', 'abort'].map((decision) => operator.decide(operation, decision)));
  }),
  'thaw and delete': byOperator(async ({ operator, kind }) => {
    await operator.ask('thaw');
    // It is accepted only between operations, and then must be undone for the scenario to go on.
    if (kind === 'move' && (await operator.ask('soft-delete')).status === 200) await operator.ask('restore');
  }),
  'place hold': byOperator(async ({ operator }) => {
    if ((await operator.ask('freeze', { reason: 'billing' })).status !== 202) return undefined;
    return async () => {
      await operator.follow('freeze');
      await operator.ask('thaw', { reason: 'billing' });
    };
  }),
};
