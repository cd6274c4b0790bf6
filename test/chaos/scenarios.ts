import { setTimeout as sleep } from 'node:timers/promises';
import type { CellName } from '../support/deployment';
import { until } from '../support/servers';
import type { Rig } from './rig';

const PATIENCE_MS = 120_000;
// The harness also carries every byte to the databases, and must leave itself time for that.
const POLL_MS = 200;

/** An operator: repeats a request that got no answer, and follows operations through restarts of the API. */
export class Operator {
  homes: CellName[] = ['eu-1'];

  constructor(
    readonly rig: Rig,
    readonly id: string,
  ) {}

  call(method: string, path: string, body?: object) {
    return until(
      async () => {
        const answer = await this.rig.deployment.api(method, path, body).catch(() => undefined);
        return answer && answer.status !== 503 && answer;
      },
      `an answer to ${method} ${path}`,
      PATIENCE_MS,
    );
  }

  ask = (verb: string, body?: object) => this.call('POST', `/v1/organizations/${this.id}/${verb}`, body);
  decide = (operation: { id: string }, decision: string) =>
    this.call('POST', `/v1/operations/${operation.id}/${decision}`);

  /** Read from the control database, since the answer to the request that began it may have been lost. */
  async latest(kind: string) {
    const query = `select id, kind || '-' || id as workflow from control.operations where organization_id = $1 and kind = $2 order by epoch desc limit 1`;
    return (
      await until(() => this.rig.deployment.sql('control', query, [this.id, kind]).catch(() => undefined))
    )[0] as { id: string; workflow: string };
  }

  async follow(kind: string, onStatus: (operation) => unknown = () => {}) {
    const { id } = await this.latest(kind);
    let seen;
    // Patience starts afresh with each status. The whole includes the time that the harness holds it, behind many others.
    while (!seen?.finishedAt) {
      const status = seen?.status;
      const changed = async () => {
        seen = (await this.call('GET', `/v1/operations/${id}`)).body;
        if (!seen.finishedAt) await Promise.all([onStatus(seen), sleep(POLL_MS)]);
        return seen.finishedAt || seen.status !== status;
      };
      await until(changed, 'the next status', PATIENCE_MS).catch(() =>
        Promise.reject(new Error(`Stuck: ${JSON.stringify(seen)}`)),
      );
    }
    return seen;
  }

  async move(onApproval?: (move) => unknown) {
    const to = this.homes.at(-1) === 'eu-1' ? 'eu-2' : 'eu-1';
    const earlier = await this.latest('move');
    await this.call('POST', '/v1/moves', {
      organizationId: this.id,
      to,
      carryJobs: true,
      autoApprove: !onApproval,
    });
    if ((await this.latest('move'))?.id === earlier?.id) return undefined;
    const move = await this.follow('move', (now) => now.status === 'awaiting_approval' && onApproval?.(now));
    if (move.status === 'done') this.homes.push(to);
    return move;
  }
}

const around = (...steps: string[]) => steps.flatMap((step) => [`before ${step}`, `after ${step}`]);
const FREEZE = ['startReadOnly', 'cancelCi', 'drainJobs', 'confirmReadOnly'];
const TO_APPROVAL = [
  'checkCells',
  'purgeLeftover',
  'startCapture',
  'checkRows',
  'copyTables',
  'verifyCopy',
  'copyStores',
  'foreseeBlockers',
];
const SWITCH = ['sealSource', 'syncStores', 'applyLastRound', 'awaitReplicas', 'flipTopology'];
const AFTER = [
  'releaseHold',
  'retireFence',
  'deliverCarriedJobs',
  'handOverMigrations',
  'resumeMigrations',
  'finish',
];

export interface Scenario {
  kind: string;
  /** Every point at which a fault may strike. */
  points: string[];
  /** Returns the last operation. */
  play(operator: Operator): Promise<{ status: string } | undefined>;
  /** The operator aborts on reaching this point, and faults strike only after that. */
  abortAt?: string;
  /** How it ends unless the fault is an operator's. */
  ends: string;
}

export const SCENARIOS: Record<string, Scenario> = {
  move: {
    kind: 'move',
    points: around(
      ...TO_APPROVAL,
      'pauseMigrations',
      ...FREEZE,
      ...SWITCH,
      ...AFTER,
      'carryLateJobs',
      'purgeSource',
      'writeFence',
      'runRound',
    ),
    play: (operator) => operator.move(),
    ends: 'done',
  },
  approval: {
    kind: 'move',
    points: ['before keepUp', ...around('report', 'recordDecision', 'recopyStores')],
    play: (operator) => operator.move((move) => operator.decide(move, 'approve')),
    ends: 'done',
  },
  abort: {
    kind: 'move',
    abortAt: 'after applyLastRound',
    points: around(
      'abandon',
      'releaseHold',
      'resumeMigrations',
      'deliverCarriedJobs',
      'discardCopy',
      'purgeCopy',
      'clearLog',
      'finish',
    ),
    play: (operator) => operator.move(),
    ends: 'aborted',
  },
  // The purge of the first move's copy falls due while the second is bringing the organization back.
  moveBack: {
    kind: 'move',
    points: around('purgeCopy', 'carryLateJobs'),
    async play(operator) {
      const there = await operator.move();
      return there?.status === 'done' ? operator.move() : there;
    },
    ends: 'done',
  },
  freeze: {
    kind: 'freeze',
    points: around(...FREEZE, 'writeFence', 'finish', 'applyCommand', 'syncFence', 'deliverJobs'),
    async play(operator) {
      await operator.ask('freeze', { reason: 'incident' });
      const freeze = await operator.follow('freeze');
      await operator.ask('thaw', { reason: 'incident' });
      return freeze;
    },
    ends: 'done',
  },
  erasure: {
    kind: 'erasure',
    points: around(
      'applyCommand',
      'checkErasure',
      'sealEverywhere',
      'startDeletion',
      'eraseRows',
      'eraseJobs',
      'proveErasure',
      'finish',
    ),
    async play(operator) {
      await operator.ask('soft-delete');
      await operator.ask('hard-delete');
      const erasure = await operator.follow(
        'erasure',
        ({ status }) => status === 'failed' && operator.ask('hard-delete'),
      );
      if (erasure.status === 'done') operator.homes = [];
      else await operator.ask('restore');
      return erasure;
    },
    ends: 'done',
  },
};
