import { until } from '../support/servers';
import type { Fault } from './faults';
import { startRig } from './rig';
import { run, stock } from './run';
import { SCENARIOS } from './scenarios';

// One kill serves many boundaries: each operation is held at its own until all have arrived.
test.each([[['move']], [['approval', 'abort', 'freeze', 'erasure']]])(
  'a worker killed at each step boundary of %j breaks no promise',
  async (names) => {
    const trials = names.flatMap((name) =>
      // The moment before a step is the moment after the one before, with that one's result recorded.
      SCENARIOS[name]!.points.filter((point) => point.startsWith('after')).map((point) => ({
        scenario: SCENARIOS[name]!,
        point,
      })),
    );
    const rig = await startRig();
    try {
      const { ids, neighbours } = await stock(rig, trials.length);
      const awaited = new Map(trials.map(({ point }, index) => [ids[index]!, point]));
      let killed;
      const fault: Fault = {
        async deal({ operator, worker }) {
          awaited.delete(operator.id);
          await until(() => awaited.size === 0, 'all to arrive', 100_000).catch(() =>
            Promise.reject(new Error(`Not reached: ${[...awaited.values()].join()}`)),
          );
          await (killed ??= rig.deployment.kill(worker).then(rig.addWorker));
        },
      };
      const held = new Map(trials.map((trial, index) => [ids[index]!, { ...trial, fault }]));
      expect(await run(rig, neighbours, held, { restMs: 700 })).toEqual([]);
    } finally {
      await rig.close();
    }
  },
  360_000,
);
