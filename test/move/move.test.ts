import { useDeployment } from '../support/deployment';
import { addOrganization, countOrphans, forge, rowsOf, tryWrite } from '../support/forge';

const deployment = useDeployment({ ...forge, config: { copy: { rangeRows: 100 } } });

test('moves an organization whole, and leaves its neighbours in both cells alone', async () => {
  const id = await addOrganization(deployment, { issues: 350 });
  const here = await addOrganization(deployment);
  const there = await addOrganization(deployment, { cell: 'eu-2' });
  const look = () => Promise.all([rowsOf(deployment, 'eu-1', here), rowsOf(deployment, 'eu-2', there)]);
  const [before, neighbours] = [await rowsOf(deployment, 'eu-1', id), await look()];

  const move = await deployment.ok('move', id, '--to', 'eu-2', '--auto-approve');

  expect(move).toMatchObject({
    status: 'done',
    from: 'eu-1',
    to: 'eu-2',
    rows: 1052,
    blockers: [],
    sourceCopy: 'kept',
  });
  expect(await rowsOf(deployment, 'eu-2', id)).toEqual(before);
  expect(await deployment.ok('org', 'show', id)).toMatchObject({ state: 'active', cell: 'eu-2', holds: [] });
  expect(await tryWrite(deployment, 'eu-1', id)).toBe('CW001');
  expect(await tryWrite(deployment, 'eu-2', id)).toBe('written');

  expect(await deployment.ok('moves', 'purge', id)).toMatchObject({ sourceCopy: 'purged' });
  expect(await rowsOf(deployment, 'eu-1', id)).toEqual([]);
  expect(await countOrphans(deployment, 'eu-1')).toBe(0);
  expect(await look()).toEqual(neighbours);
});

test('exits 3 while awaiting approval, and goes on once approved', async () => {
  const id = await addOrganization(deployment);

  const { code, stdout, stderr } = await deployment.cli('--json', 'move', id, '--to', 'eu-2');
  const move = JSON.parse(stdout);

  expect([code, move.status]).toEqual([3, 'awaiting_approval']);
  expect(stderr).toContain(`cellwright moves approve|abort ${move.id}`);
  expect(await tryWrite(deployment, 'eu-1', id)).toBe('written');
  await expect(deployment.startMove(id)).rejects.toThrow('already has a move under way');

  expect(await deployment.ok('moves', 'approve')).toMatchObject({ id: move.id, status: 'done' });
  expect(await rowsOf(deployment, 'eu-2', id)).toEqual(await rowsOf(deployment, 'eu-1', id));
});

test('a move back purges the old copy first', async () => {
  const id = await addOrganization(deployment);
  const out = await deployment.move(id);
  await deployment.sql('eu-2', `delete from issues where organization_id = ${id} and title = 'issue 1'`);
  await tryWrite(deployment, 'eu-2', id);
  const rows = await rowsOf(deployment, 'eu-2', id);

  expect(await deployment.move(id, { to: 'eu-1' })).toMatchObject({ status: 'done' });

  expect(await deployment.get(`/v1/moves/${out.id}`)).toMatchObject({ sourceCopy: 'purged' });
  expect(await rowsOf(deployment, 'eu-1', id)).toEqual(rows);
  expect(await tryWrite(deployment, 'eu-1', id)).toBe('written');
  expect(await tryWrite(deployment, 'eu-2', id)).toBe('CW001');
});
