import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { type Deployment, withDeployment } from './deployment';
import { interruptibly } from './interrupt';

const DIRECTORY = '.cellwright';

const SEEDS = [
  { name: 'Acme', issues: 10_000 },
  { name: 'Globex', issues: 1000 },
  { name: 'Initech', issues: 100 },
];

/** Keeps the demo's stack up until Ctrl-C. Its data stays for the next run. */
export async function runDev(): Promise<void> {
  const directory = resolve(DIRECTORY);
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  await interruptibly((signal) =>
    withDeployment({ directory, seeds: SEEDS, signal }, async (deployment) => {
      console.log(guide(deployment));
      if (!signal.aborted) await once(signal, 'abort');
    }),
  );
}

function guide({ stack, apiUrl, applications, routerUrl, configFile, tokenFile }: Deployment): string {
  const cellwright = `npx cellwright --config ${relative('.', configFile)}`;
  return `
Cellwright API    ${apiUrl}
Temporal UI       ${stack.temporalUiUrl}
Example's router  ${routerUrl}
Example on eu-1   ${applications.get('eu-1')}
Example on eu-2   ${applications.get('eu-2')}

Organizations 1 to ${SEEDS.length} start out in eu-1. In another terminal, try:

  ${cellwright} org show 1
  ${cellwright} freeze 1 --reason incident
  curl -i ${applications.get('eu-1')}/organizations/1/projects/1/issues -H 'Content-Type: application/json' -d '{"title":"Hello"}'
  ${cellwright} thaw 1
  ${cellwright} move 1 --to eu-2
  curl '${apiUrl}/v1/topology/classify?type=organization&value=1' -H "Authorization: Bearer $(cat ${relative('.', tokenFile)})"
  curl ${routerUrl}/organizations/1/issues

Ctrl-C stops everything. Data and logs stay in ${DIRECTORY}; delete it to start afresh.`;
}
