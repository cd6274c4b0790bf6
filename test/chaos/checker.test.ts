import { until } from '../support/servers';
import { FAULTS, type Fault } from './faults';
import { startRig } from './rig';
import { run, stock } from './run';
import { SCENARIOS } from './scenarios';

/** Holds the step until the source has taken another write. */
const dawdle: Fault = {
  async deal({ operator: { rig, id } }) {
    const newest = async () =>
      (await rig.deployment.sql('eu-1', `select max(id) from issues where organization_id = ${id}`))[0]!.max;
    const before = await newest();
    await until(async () => (await newest()) !== before);
  },
};

test.concurrent.each([
  [
    'fence',
    /lost \d+ writes|two cells/,
    { scenario: SCENARIOS.move!, point: 'after applyLastRound', fault: dawdle },
  ],
  [
    'lastRound',
    /lost \d+ writes/,
    { scenario: SCENARIOS.move!, point: 'before startReadOnly', fault: dawdle },
  ],
  [
    'epoch',
    /lost \d+ writes/,
    { scenario: SCENARIOS.moveBack!, point: 'before purgeCopy', fault: FAULTS['stall worker']! },
  ],
])(
  'the checker fails with the protection %s taken out',
  async (mutation, complaint, trial) => {
    const rig = await startRig(mutation);
    try {
      const { ids, neighbours } = await stock(rig, 1);
      expect((await run(rig, neighbours, new Map([[ids[0]!, trial]]), { tidy: false })).join()).toMatch(
        complaint,
      );
    } finally {
      await rig.close();
    }
  },
  120_000,
);
