// `npm run chaos` runs 200 of these. CHAOS_SEED picks the first seed, and CHAOS_RUNS how many follow it.
import fc from 'fast-check';
import { FAULTS } from './faults';
import { startRig } from './rig';
import { run, stock } from './run';
import { SCENARIOS } from './scenarios';

const RUNS = Number(process.env.CHAOS_RUNS ?? 4);
const FIRST_SEED = Number(process.env.CHAOS_SEED ?? 1);
const RIGS = Math.min(Math.ceil(RUNS / 4), 4);

// Moves have the most steps, and a worker's death is the commonest fault.
const plans = fc.noBias(
  fc.record({
    scenario: fc.constantFrom('move', 'move', 'move', ...Object.keys(SCENARIOS)),
    fault: fc.constantFrom(
      'kill worker',
      'kill worker',
      'stall worker',
      'stall worker',
      ...Object.keys(FAULTS),
    ),
    point: fc.nat(),
    delayMs: fc.constantFrom(0, 0, 2, 5, 15),
  }),
);

async function open() {
  const rig = await startRig();
  return { rig, ...(await stock(rig, 15)) };
}

test(
  `${RUNS} runs with a random fault at a random point keep every promise`,
  async () => {
    const seeds = Array.from({ length: RUNS }, (_, index) => FIRST_SEED + index);
    const failures: string[] = [];
    const work = async () => {
      let lane;
      for (let seed; (seed = seeds.shift()) !== undefined;) {
        const { scenario, fault, point: position, delayMs } = fc.sample(plans, { seed, numRuns: 1 })[0]!;
        const { points } = SCENARIOS[scenario]!;
        const point = points[position % points.length]!;
        lane ??= await open();
        const trial = { scenario: SCENARIOS[scenario]!, point, fault: FAULTS[fault]!, delayMs };
        const started = Date.now();
        const problems = await run(lane.rig, lane.neighbours, new Map([[lane.ids.shift(), trial]])).catch(
          (error) => [String(error)],
        );

        const line = `seed ${seed}: ${fault} ${delayMs} ms ${point}, in ${scenario}: ${problems.join('; ') || 'ok'}`;
        if (process.env.CHAOS_RUNS)
          process.stderr.write(`${line} (${Math.round((Date.now() - started) / 1000)} s)\n`);
        if (problems.length > 0) failures.push(`${line}\n${lane.rig.deployment.log.slice(-2000)}`);
        for (const spare of [...lane.rig.workers].slice(2)) await lane.rig.deployment.kill(spare, 'SIGTERM');
        if (problems.length > 0 || lane.ids.length === 0) lane = await lane.rig.close();
      }
      await lane?.rig.close();
    };
    await Promise.all(Array.from({ length: RIGS }, work));
    expect(failures).toEqual([]);
  },
  120_000 + RUNS * 30_000,
);
