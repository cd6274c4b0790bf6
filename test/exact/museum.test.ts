import { Deployment, fixture, type CellName } from '../support/deployment';
import { until } from '../support/servers';
import { dump, lines } from './dump';

const deployment = new Deployment();
const LOANS = '"Back Office"."Loan ""Form"""';
// Neighbouring ids, which a JavaScript number cannot tell apart.
const ids = Array.from({ length: 9 }, (_, n) => String(2n ** 53n + BigInt(n)));
const unused = ids.slice(1);

const seed = (id: string) => String.raw`
  insert into museums values (${id}, ${id});
  insert into exhibits (museum_id, mark, code, story)
    select ${id}, ${id}, n, (select string_agg(md5(i || '.' || n), '') from generate_series(1, 3200) i) from generate_series(1, 2) n;
  update exhibits set part_of = currval('exhibits_id_seq') where museum_id = ${id};
  update museums set pride = currval('exhibits_id_seq') where id = ${id};
  insert into ${LOANS} values (${id}, 1, ${id}, '2021-02-03 04:05:06.000007+05:45', '-1 month +2 days -00:00:00.000003'),
    (${id}, 2, ${id}, 'infinity', '-1 day -2 hours');
  insert into readings (museum_id, mark, r, k, c, p, key, kind, old_owner, finishes) values
    (${id}, ${id}, '-0', 'NaN', '-infinity', '-1 year 1 second', '\x005c0a', 'null', '{"a":1,  "a":${id}}', '{"high gloss",NULL}'),
    (${id}, ${id}, 0.1::float8 + 0.2, 1.500, '0044-03-15 BC', null, '', null, 'null', '[3:3]={matt}'),
    (null, null, 'NaN', null, null, null, null, '[${id}]', null, '{}');
  insert into surveys (museum_id, mark, size, damp, open, ratio, days, term) values
    (${id}, ${id}, (1.10, 'matt', '2022-01-02 03:04+09'), 99.90, '[2020-02-01,infinity)', '-0', '{2020-03-04}', '-1 day -1 hour'),
    (${id}, ${id}, (null, null, null), null, 'empty', 1.17549435e-38, null, null);
  insert into night_surveys (museum_id, mark, torch) values (${id}, ${id}, true);
  insert into rooms values ('Hall ${id}', ${id}, ${id}), ('Attic ${id}', ${id}, ${id});
  insert into footsteps select room || ' ${id}', ${id}, shoe
    from unnest(array['HALL', 'attic']) room, unnest(array['boot', 'boot', null, null]) shoe;
  insert into tickets (day, museum_id, mark) values ('2019-12-31', ${id}, ${id}), ('2020-01-01', ${id}, ${id});
  insert into labels (subject_type, subject_id, mark) values ('Exhibit', currval('exhibits_id_seq'), ${id}),
    ('Ticket', currval('tickets_id_seq'), ${id}), ('Town', 'x', null), ('Ticket', '99999999999999999999', null);`;

const settle = (cell: CellName, settings: string[]) =>
  deployment.sql(
    cell,
    settings
      .map((it) => `alter database ${new URL(deployment.urls[cell]).pathname.slice(1)} set ${it}`)
      .join(';'),
  );

beforeAll(async () => {
  await deployment.prepare({
    schema: 'select',
    tenancy: fixture('museum.yml'),
    config: { copy: { rangeRows: 5000 } },
  });
  await deployment.sql('eu-1', fixture('museum.sql'));
  await deployment.sql(
    'eu-2',
    `create type spare as enum ('shifts', 'the', 'oids'); ${fixture('museum.sql')}
     alter table readings drop r, add r float8; alter table surveys drop size, add size size`,
  );
  await settle('eu-1', [
    `timezone = 'Asia/Kathmandu'`,
    `datestyle = 'sql, dmy'`,
    'intervalstyle = sql_standard',
    'extra_float_digits = -3',
  ]);
  await settle('eu-2', [
    `timezone = 'America/St_Johns'`,
    `datestyle = 'postgres, mdy'`,
    'intervalstyle = iso_8601',
    'bytea_output = escape',
  ]);
  await deployment.sql('eu-1', ids.map(seed).join(''));
  await deployment.ok('install');
  await Promise.all([deployment.start('serve'), deployment.ok('adopt', '--cell', 'eu-1')]);
});
afterAll(() => deployment.close());

const rows = async (cell: CellName, id: string) =>
  lines(await dump(deployment, cell), (_, row) => row.mark === id);
const others = async (cell: CellName, id: string) =>
  lines(await dump(deployment, cell), (_, row) => row.mark !== id);
const waiting = async (id: string) => deployment.reach(await deployment.startMove(id), 'awaiting_approval');

async function finish(move) {
  await deployment.post(`/v1/moves/${move.id}/approve`);
  expect(await deployment.ended(move)).toMatchObject({ status: 'done', error: null });
  expect(await rows('eu-2', move.organizationId)).toEqual(await rows('eu-1', move.organizationId));
}

async function erase(id: string) {
  await deployment.post(`/v1/organizations/${id}/soft-delete`);
  await deployment.ok('org', 'hard-delete', id, '--yes');
}

test('odd values, types and keys move under changes, move back and are erased, between unlike cells', async () => {
  const id = unused.shift()!;
  const move = await waiting(id);
  const mine = `where mark = '${id}'`;
  await deployment.sql(
    'eu-1',
    `update exhibits set part_of = null ${mine};
     update ${LOANS} set term = term * 2, since = since + '1 microsecond' ${mine};
     update readings set k = -k ${mine};
     update surveys set damp = 1.0 ${mine};
     update tickets set day = case when day < '2020-01-01' then day + 9 else day - 9 end ${mine};
     update footsteps set shoe = 'clog' where ctid = (select min(ctid) from footsteps ${mine} and shoe is null);
     delete from footsteps where ctid = (select min(ctid) from footsteps ${mine} and room = 'attic ${id}');
     insert into exhibits (museum_id, mark) values (${id}, ${id})`,
  );
  const [expected, neighbours] = [await rows('eu-1', id), await others('eu-1', id)];
  await finish(move);
  expect(lines(await dump(deployment, 'eu-2'))).toEqual(expected);

  await deployment.sql('eu-2', `insert into exhibits (museum_id, mark) values (${id}, ${id})`);
  const grown = await rows('eu-2', id);
  expect(await deployment.move(id, { to: 'eu-1' })).toMatchObject({ status: 'done', error: null });
  expect(await rows('eu-1', id)).toEqual(grown);

  await erase(id);
  expect(lines(await dump(deployment, 'eu-1'))).toEqual(neighbours);
  expect(lines(await dump(deployment, 'eu-2'))).toEqual(['outbox{"event":"INSERT"}']);
});

test('rows change owner with their keyless children, and the fence finds a citext parent in any case', async () => {
  const [id, neighbour] = [unused.shift()!, ids[0]];
  const move = await waiting(id);
  const hand = (room: string, to) =>
    `update rooms set museum_id = ${to}, mark = ${to} where name = '${room}';`;
  await deployment.sql('eu-1', hand(`hall ${id}`, neighbour) + hand(`attic ${neighbour}`, id));
  await deployment.post(`/v1/moves/${move.id}/approve`);
  expect(await deployment.ended(move)).toMatchObject({ status: 'done' });

  expect(
    await deployment.sql('eu-2', 'select room, count(*)::int from footsteps group by 1 order by 1'),
  ).toEqual([
    { room: `attic ${neighbour}`, count: 4 },
    { room: `attic ${id}`, count: 4 },
  ]);
  await expect(deployment.sql('eu-1', `insert into footsteps values ('ATTIC ${id}')`)).rejects.toMatchObject({
    code: 'CW001',
  });
});

test('a TRUNCATE is refused during a move, and a huge transaction is carried', async () => {
  const id = unused.shift()!;
  const size = Number(process.env.EXACT_HUGE_ROWS ?? 12_000);
  await deployment.sql(
    'eu-1',
    `insert into readings (museum_id, k) select ${id}, 0 from generate_series(1, ${size})`,
  );
  const move = await waiting(id);
  await expect(deployment.sql('eu-1', 'truncate tickets_past')).rejects.toMatchObject({ code: 'CW001' });
  await deployment.sql('eu-1', `update readings set k = id where museum_id = ${id} and mark is null`);
  await deployment.post(`/v1/moves/${move.id}/approve`);
  expect(await deployment.ended(move)).toMatchObject({ status: 'done', error: null });

  expect(await deployment.sql('eu-2', 'select count(*)::int from readings where k = id')).toEqual([
    { count: size },
  ]);
  await erase(id);
});

test('shared rows are brought when needed, by two moves at once, and never overwritten or erased', async () => {
  const [first, second] = [unused.shift()!, unused.shift()!];
  const donate = (id: string, donor: number) =>
    `update exhibits set donor = ${donor} where museum_id = ${id} and code = ${donor > 3 ? 2 : 1};`;
  await deployment.sql(
    'eu-1',
    `insert into towns values (1, 'here'), (2, 'needed'), (3, 'not needed');
     insert into visitors values (1, 'donor', 1, 2), (2, 'guide', 2, 1), (3, 'not needed', 3, null), (4, 'late', 1, null);
     ${donate(first, 1)} ${donate(second, 1)}`,
  );
  await deployment.sql('eu-2', `insert into towns values (1, 'there')`);
  const moves = await Promise.all([waiting(first), waiting(second)]);
  await deployment.sql('eu-1', donate(first, 4) + donate(second, 4));
  await Promise.all(moves.map(finish));
  await deployment.post(`/v1/moves/${moves[1].id}/purge`);
  await until(async () => (await rows('eu-1', second)).length === 0);
  await erase(first);

  const names = async (cell: CellName) => {
    const { towns, visitors } = await dump(deployment, cell);
    return [...towns!, ...visitors!].map(({ name }) => name!).sort();
  };
  expect(await names('eu-2')).toEqual(['donor', 'guide', 'late', 'needed', 'there']);
  expect(await names('eu-1')).toHaveLength(7);
});

test('each cell numbers shared rows from a range of its own', async () => {
  const next = (cell: CellName) => deployment.sql(cell, `select nextval('visitors_found_seq')`);
  expect(await next('eu-1')).not.toEqual(await next('eu-2'));
});

test('a polymorphic type that the map does not list stops a move, even one under way', async () => {
  const id = unused.shift()!;
  const move = await waiting(id);
  await deployment.sql('eu-1', `insert into labels (subject_type, subject_id) values ('Room', 'Hall ${id}')`);
  const failure = { status: 'failed', error: { message: expect.stringContaining('the type Room') } };
  expect(await deployment.ended(move)).toMatchObject(failure);
  expect(await deployment.move(id)).toMatchObject(failure);
  await deployment.sql('eu-1', `delete from labels where subject_type = 'Room'`);
});

test('an enum label that the destination lacks is refused in preflight', async () => {
  await deployment.sql('eu-1', `alter type finish add value 'gilded'`);
  expect(await deployment.move(unused.shift()!)).toMatchObject({
    status: 'failed',
    error: { code: 'preflight_failed', message: expect.stringContaining('gilded') },
  });
});
