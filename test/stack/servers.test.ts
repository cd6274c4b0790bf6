import { Redis } from 'ioredis';
import { createDatabase, query, servers } from '../support/servers';

test('the control database and the cells are three separate clusters', async () => {
  const ids = new Set();
  for (const cluster of ['control', 'eu-1', 'eu-2'] as const) {
    const [row] = await query(
      await createDatabase(cluster),
      'SELECT system_identifier FROM pg_control_system()',
    );
    ids.add(row?.system_identifier);
  }
  expect(ids.size).toBe(3);
});

test('each cell has a Valkey of its own', async () => {
  const [first, second] = [new Redis(servers.valkey['eu-1']), new Redis(servers.valkey['eu-2'])];
  await first.set('stack-test', 'here');
  const found = [await first.getdel('stack-test'), await second.get('stack-test')];
  await Promise.all([first.quit(), second.quit()]);
  expect(found).toEqual(['here', null]);
});
