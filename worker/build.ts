// The part of `npm run build` that tsc does not do.
import { chmodSync, cpSync } from 'node:fs';
import { join } from 'node:path';

const dist = join(__dirname, '..');

for (const folder of ['db/cell/migrations', 'db/control/migrations']) {
  cpSync(join(dist, '..', folder), join(dist, folder), { recursive: true });
}
