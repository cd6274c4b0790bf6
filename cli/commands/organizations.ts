import { setTimeout as sleep } from 'node:timers/promises';
import { Option } from 'commander';
import { z } from 'zod';
import type { Page } from '../../api/pages';
import { Refusal } from '../../domain/errors';
import type { AuditEvent, Organization } from '../../domain/organization';
import { STATES } from '../../domain/states';
import { path, type ApiClient } from '../client';
import { checkedBy, type Cli } from '../context';
import { describeOrganization } from '../describe/organization';
import { columns } from '../output';
import { addEnforcementCommands } from './enforcement';
import { addErasureCommands } from './erasure';
import { addIsolationCommand } from './isolation';

const POLL_MS = 100;
const PROVISION_MS = 120_000;

function show(cli: Cli, organization: Organization): void {
  cli.print(organization, describeOrganization(organization));
}

/** Waits out provisioning, if the organization is at that stage. */
async function provisioned(api: ApiClient, first: Organization): Promise<Organization> {
  const deadline = Date.now() + PROVISION_MS;
  let organization = first;
  while (organization.state === 'confirmed') {
    const trouble = organization.lastError ?? (Date.now() > deadline && 'Is a worker running?');
    if (trouble) throw new Refusal('unavailable', `Organization ${first.id} is not active yet. ${trouble}`);
    await sleep(POLL_MS);
    organization = await api.get(path`/organizations/${first.id}`);
  }
  return organization;
}

async function allPages<Item>(
  api: ApiClient,
  route: string,
  filter: Record<string, string> = {},
): Promise<Page<Item>> {
  const items: Item[] = [];
  const query = new URLSearchParams({ ...filter, limit: '1000' });
  for (;;) {
    const page = await api.get<Page<Item>>(`${route}?${query.toString()}`);
    items.push(...page.items);
    if (!page.nextCursor) return { items, nextCursor: null };
    query.set('cursor', page.nextCursor);
  }
}

export function addOrganizationCommands(cli: Cli): void {
  const org = cli.program.command('org').description('manage organizations');

  org
    .command('create')
    .description('create an organization')
    .argument('<path>')
    .option('--name <name>', 'by default, the path')
    .option('--id <id>', 'by default, the next one free')
    .option('--cell <cell>', 'by default, the one with the fewest organizations')
    .option(
      '--owner <user>',
      'the id of its first owner',
      checkedBy(z.string().regex(/^\d+$/, 'expected a user id')),
    )
    .option('--confirm', 'confirm it too, and wait until it is active')
    .action(async (wanted: string, { owner, ...options }: { owner?: string }) => {
      const api = await cli.api();
      const body = { ...options, path: wanted, ownerId: owner && Number(owner) };
      show(cli, await provisioned(api, await api.post('/organizations', body)));
    });

  org
    .command('confirm')
    .description('provision an organization, and wait until it is active')
    .argument('<id>')
    .action(async (id: string) => {
      const api = await cli.api();
      show(cli, await provisioned(api, await api.post(path`/organizations/${id}/confirm`)));
    });

  org
    .command('list')
    .description('list organizations, oldest first')
    .option('--cell <cell>', 'only those in this cell')
    .addOption(new Option('--state <state>', 'only those in this state').choices(STATES))
    .action(async (filter: Record<string, string>) => {
      const page = await allPages<Organization>(await cli.api(), '/organizations', filter);
      const rows = page.items.map((item) => [item.id, item.path, item.state, item.cell, item.name]);
      cli.print(page, columns([['ID', 'PATH', 'STATE', 'CELL', 'NAME'], ...rows]));
    });

  org
    .command('rename')
    .description('change the name, the path or both')
    .argument('<id>')
    .option('--name <name>', 'the new name')
    .option('--path <path>', 'the new path; the old one is released')
    .action(async (id: string, options: object) => {
      show(cli, await (await cli.api()).patch(path`/organizations/${id}`, options));
    });

  org
    .command('soft-delete')
    .description('hide an organization and refuse its writes, until it is restored')
    .argument('<id>')
    .option('--with-contents', 'even if it is not empty; this also holds for hard-delete')
    .action(async (id: string, options: object) => {
      show(cli, await (await cli.api()).post(path`/organizations/${id}/soft-delete`, options));
    });

  org
    .command('restore')
    .description('make a soft-deleted organization active again')
    .argument('<id>')
    .action(async (id: string) =>
      show(cli, await (await cli.api()).post(path`/organizations/${id}/restore`)),
    );

  org
    .command('audit')
    .description('show the audit trail, oldest first')
    .argument('<id>')
    .action(async (id: string) => {
      const page = await allPages<AuditEvent>(await cli.api(), path`/organizations/${id}/audit-events`);
      const rows = page.items.map(({ createdAt, event, actor, reason }) => [
        createdAt,
        event,
        actor.name,
        reason,
      ]);
      cli.print(page, columns([['TIME', 'EVENT', 'ACTOR', 'REASON'], ...rows]));
    });

  org
    .command('show')
    .description('show an organization')
    .argument('<id>')
    .action(async (id: string) => show(cli, await (await cli.api()).get(path`/organizations/${id}`)));

  addErasureCommands(cli, org);
  addIsolationCommand(cli, org);
  addEnforcementCommands(cli, org);
}
