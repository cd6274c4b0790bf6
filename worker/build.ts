// The part of `npm run build` that tsc does not do.
import { chmodSync, cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

const dist = join(__dirname, '..');

for (const folder of ['db/cell/migrations', 'db/control/migrations']) {
  cpSync(join(dist, '..', folder), join(dist, folder), { recursive: true });
}
for (const file of [
  'example/schema.sql',
  'example/seed.sql',
  'example/post-deploy.sql',
  'example/tenancy.yml',
  'example/cellwright.yml',
]) {
  cpSync(join(dist, '..', file), join(dist, file));
}
chmodSync(join(dist, 'cli/main.js'), 0o755);

// Bundled now, so that a worker starts quickly and never loads webpack.
void bundleWorkflowCode({
  workflowsPath: join(dist, 'workflows/index.js'),
  logger: new DefaultLogger('ERROR'),
}).then(({ code }) => writeFileSync(join(dist, 'worker/workflows.bundle.js'), code));
