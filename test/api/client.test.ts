import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { ApiClient } from '../../cli/client';

test.each([
  [308, 'invalid_configuration'],
  [502, 'unavailable'],
])("a proxy's %i is reported with its status", async (status, code) => {
  const proxy = createServer((_, response) => response.writeHead(status).end('<html>')).listen(
    0,
    '127.0.0.1',
  );
  await once(proxy, 'listening');
  const api = new ApiClient(`http://127.0.0.1:${(proxy.address() as AddressInfo).port}`, 'token');

  const answer = api.get('/organizations').finally(() => proxy.close());

  await expect(answer).rejects.toMatchObject({
    code,
    message: expect.stringContaining(`answered ${status}`),
  });
});
