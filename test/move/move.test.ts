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

  expect(await deployment.ok('moves', 'purge', move.id)).toMatchObject({ sourceCopy: 'purged' });
  expect(await rowsOf(deployment, 'eu-1', id)).toEqual([]);
  expect(await countOrphans(deployment, 'eu-1')).toBe(0);
  expect(await look()).toEqual(neighbours);
});
