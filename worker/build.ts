// The part of `npm run build` that tsc does not do.
import { chmodSync, cpSync } from 'node:fs';
import { join } from 'node:path';

const dist = join(__dirname, '..');

for (const folder of ['db/cell/migrations', 'db/control/migrations']) {
  cpSync(join(dist, '..', folder), join(dist, folder), { recursive: true });
}
for (const file of ['example/schema.sql', 'example/seed.sql', 'example/tenancy.yml']) {
  cpSync(join(dist, '..', file), join(dist, file));
}
