import { CELLS, useDeployment } from '../support/deployment';
import { query, until } from '../support/servers';
import { useOrdinaryRoles } from './roles';

describe.each(['bigint', 'uuid', 'text'])('without a superuser, and with a %s root key', (type) => {
  const deployment = useDeployment(
    {
      schema: `create table teams (id ${type} primary key);
        create table boards (id serial primary key, team_id ${type} references teams);
        create table cards (id bigint generated always as identity primary key, board_id int references boards);
        create index on boards (team_id); create index on cards (board_id)`,
      tenancy: `{ root: { table: teams, key: id }, tables: { boards: { key: team_id }, cards: { via: { column: board_id, table: boards } } } }`,
      config: { provision: 'insert into teams values (:id)' },
    },
    'prepare',
  );
  const everywhere = (sql) => Promise.all(CELLS.map((cell) => deployment.sql(cell, sql)));
  const cards = (cell) => deployment.sql(cell, 'select * from cards order by id');

  test('an organization is created, frozen, moved past row-level security, purged and erased', async () => {
    const { service, appUrl } = await useOrdinaryRoles(deployment);
    await deployment.ok('install');
    expect(await deployment.ok('check')).toEqual({ errors: [], warnings: [] });
    await deployment.start('serve');
    const { id } = await deployment.post('/v1/organizations', { path: 'acme', cell: 'eu-1', confirm: true });
    await until(async () => (await deployment.get(`/v1/organizations/${id}`)).state === 'active');
    const write = (cell) =>
      query(
        appUrl(cell),
        `with b as (insert into boards (team_id) values ($1) returning id) insert into cards (board_id) select id from b`,
        [id],
      );
    await write('eu-1');
    await expect(query(appUrl('eu-1'), 'delete from cellwright.gates')).rejects.toMatchObject({
      code: '42501',
    });

    await deployment.ok('freeze', id, '--reason', 'incident');
    await expect(write('eu-1')).rejects.toMatchObject({ code: 'CW001' });
    expect((await deployment.cli('uninstall')).stderr).toContain('is held for incident');
    await deployment.ok('thaw', id);
    await deployment.ok('org', 'isolate', id);

    await everywhere('alter table cards enable row level security, force row level security');
    expect(JSON.stringify(await deployment.move(id))).toMatch(/preflight_failed.*BYPASSRLS/);
    await everywhere(`alter role ${service} bypassrls`);
    const move = await deployment.move(id);
    expect(move).toMatchObject({ status: 'done', rows: 3 });
    expect(await cards('eu-2')).toEqual(await cards('eu-1'));
    expect((await deployment.cli('uninstall')).stderr).toContain(`moves purge ${move.id}`);
    await deployment.ok('moves', 'purge', move.id);
    expect(await cards('eu-1')).toEqual([]);

    await deployment.ok('org', 'soft-delete', id);
    await deployment.ok('org', 'hard-delete', id, '--yes');
    expect(await cards('eu-2')).toEqual([]);
    expect(await deployment.ok('uninstall')).toMatchObject({ cells: [{ tables: 3 }, { tables: 3 }] });
  });
});
