import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import * as workflows from '../../workflows';
import { blueprint } from '../lifecycle/scene';
import { Deployment } from '../support/deployment';
import { closed, scrub } from './histories';
import { scenarios } from './scenarios';

const RECORDED = join(__dirname, 'recorded');
const workflowBundle = { codePath: join(__dirname, '../../dist/worker/workflows.bundle.js') };
const read = (file: string) => readFileSync(join(RECORDED, file), 'utf8');
const replay = (text: string) => Worker.runReplayHistory({ workflowBundle }, JSON.parse(text));

beforeAll(() => void Runtime.install({ logger: new DefaultLogger('ERROR') }));

if (process.env.RECORD_HISTORIES) {
  describe('recording', () => {
    const deployment = new Deployment();
    const receiver = createServer((_, response) => response.end());
    beforeAll(async () => {
      await once(receiver.listen(0, '127.0.0.1'), 'listening');
      const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
      const config = {
        ...blueprint.config,
        escalation: { webhook: { url, secret: `whsec_${randomBytes(24).toString('base64')}` } },
        claims: { slug: 'select from projects where slug = :value and organization_id = :organizationId' },
        claimTimeout: '1s',
        registry: { purgeAfter: '2s' },
      };
      await deployment.launch({ ...blueprint, config });
    });
    afterAll(() => deployment.close().finally(() => receiver.close()));

    test.each(Object.entries(scenarios))('%s', async (name, run) => {
      const temporal = await deployment.temporal();
      const history = await closed(temporal, await run(deployment, temporal));
      expect(history.events!.at(-1)!.workflowExecutionCompletedEventAttributes).toBeTruthy();
      writeFileSync(join(RECORDED, `${name}.json`), scrub(history));
    });
  });
}

test('every workflow has a recorded history, and every history a scenario', () => {
  const files = readdirSync(RECORDED);
  const typeOf = (file) =>
    JSON.parse(read(file)).events[0].workflowExecutionStartedEventAttributes.workflowType.name;
  expect(new Set(files.map(typeOf))).toEqual(new Set(Object.keys(workflows)));
  expect(new Set(files)).toEqual(new Set(Object.keys(scenarios).map((name) => `${name}.json`)));
});

test.each(Object.keys(scenarios))('%s replays', async (name) => {
  await expect(replay(read(`${name}.json`))).resolves.toBeUndefined();
});

test('a history with other steps does not replay', async () => {
  const changed = read('moveOrganization.approved.json').replace('"copyTables"', '"verifyCopy"');
  await expect(replay(changed)).rejects.toThrow(/nondeterminism/i);
});
