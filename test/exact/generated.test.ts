// EXACT_SCHEMAS and EXACT_SEED run more cases, or others. The count is for each type of id.
import fc from 'fast-check';
import { Deployment } from '../support/deployment';
import { until } from '../support/servers';
import { dump, lines } from './dump';
import { changes, designs, Model, type Change } from './model';

const SCHEMAS = Number(process.env.EXACT_SCHEMAS ?? 1);
const SEED = Number(process.env.EXACT_SEED ?? 1);
const MOVES = 2;
const ROWS_PER_TABLE = 25;

const exactly = <T>(item: fc.Arbitrary<T>, n: number) => fc.array(item, { minLength: n, maxLength: n });
const burst = exactly(changes, 20);
const timeline = fc.record({ copying: burst, waiting: burst, switching: burst });

async function moveUnderChanges(
  deployment: Deployment,
  model: Model,
  id: string,
  during: Record<string, Change[]>,
) {
  const client = await deployment.connect('eu-1');
  const write = async (batch: Change[], mayBeRefused = false) => {
    for (const change of batch) {
      const { sql, apply } = model.plan(change);
      await client.query(sql).then(apply, (error) => {
        if (!mayBeRefused || error.code !== 'CW001') throw error;
      });
    }
  };
  const move = await deployment.startMove(id);
  await deployment.reach(move, ({ status }) => !['pending', 'preflight'].includes(status));
  await write(during.copying!);
  await deployment.reach(move, 'awaiting_approval');
  await write(during.waiting!);
  await deployment.post(`/v1/moves/${move.id}/approve`);
  await write(during.switching!, true);
  expect(await deployment.ended(move)).toMatchObject({ status: 'done', error: null });
  await until(async () => (await deployment.get(`/v1/moves/${move.id}`)).sourceCopy === 'purged');
}

async function expectExactMove(deployment: Deployment, model: Model, during: Record<string, Change[]>) {
  const id = model.rows.tenants![0]!.id!;
  const before = await dump(deployment, 'eu-2');
  await moveUnderChanges(deployment, model, id, during);

  const split = (mine: boolean) =>
    Object.fromEntries(
      Object.entries(model.rows).map(([name, rows]) => [
        name,
        rows.filter((row) => (model.ownerOf(name, row) === id) === mine),
      ]),
    );
  const [moved, stayed] = [split(true), split(false)];
  const { users, ...after } = await dump(deployment, 'eu-2');
  expect(lines(after)).toEqual([...lines({ ...before, users: [] }), ...lines(moved)].sort());
  expect(lines(await dump(deployment, 'eu-1'))).toEqual(lines(stayed));

  const needed = [
    ...Object.values(moved)
      .flat()
      .map((row) => row.user_id),
    ...users!.map((user) => user.boss),
  ];
  expect(users!.map((user) => user.id)).toEqual(expect.arrayContaining(needed.filter(Boolean)));
  expect(stayed.users).toEqual(expect.arrayContaining(users!));
  model.rows = stayed;
}

test.each([
  ['bigint', 0],
  ['uuid', 1],
  ['text', 2],
] as const)(
  'with %s ids, any schema moves exactly under changes, and the purge takes nothing else',
  async (rootType, offset) => {
    const cases = [designs, exactly(changes, 8 * ROWS_PER_TABLE), exactly(timeline, MOVES)] as const;
    const property = fc.asyncProperty(...cases, async (design, data, timelines) => {
      const model = new Model(rootType, design, MOVES + 1);
      const statements = [model.seed];
      for (const [index, table] of model.tables.entries()) {
        for (const { picks } of data.slice(index * ROWS_PER_TABLE, (index + 1) * ROWS_PER_TABLE)) {
          const { sql, apply } = model.plan({ kind: 'insert', picks }, table);
          statements.push(sql);
          apply();
        }
      }
      const deployment = new Deployment();
      try {
        const config = { keepSource: '1ms', copy: { rangeRows: 3 } };
        await deployment.launch({ schema: model.schema, tenancy: model.tenancy, config });
        await deployment.sql('eu-1', statements.join(';'));
        await deployment.ok('adopt', '--cell', 'eu-1');
        for (const during of timelines) await expectExactMove(deployment, model, during);
      } finally {
        await deployment.close();
      }
    });
    // Shrinking would start a service for each attempt.
    await fc.assert(property, { seed: SEED + offset, numRuns: SCHEMAS, endOnFailure: true, unbiased: true });
  },
  SCHEMAS * 120_000,
);
