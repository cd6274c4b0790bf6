import { Option } from 'commander';
import type { BillableCount, Verdict } from '../../domain/people/billable';
import { idSchema } from '../../domain/people/user';
import { path } from '../client';
import { checkedBy, type Cli } from '../context';
import { columns, count } from '../output';

interface Options {
  group?: string;
  user?: string;
  csv?: boolean;
  all?: boolean;
}

const numeric = checkedBy(idSchema);

function describeCount({ procedure, billable, seats, billableWithoutSeat, steps }: BillableCount): string {
  return [
    `${count(billable)} billable under the ${procedure}, ${count(billableWithoutSeat)} of them without a seat; ${count(seats)} seats in use`,
    columns(steps.map((rule) => [`  ${rule.step}`, rule.billable ? 'billable' : 'free', count(rule.users)])),
  ].join('\n');
}

export function addBillableCommand(cli: Cli): void {
  const command = cli.program
    .command('billable')
    .description("count an organization's billable members, explain one, or export them")
    .argument('<id>')
    .option('--group <id>', "for this top-level group's subscription, instead of the licence", numeric)
    .option('--user <id>', 'show the step that decides this user', numeric)
    .addOption(new Option('--csv', 'export the billable members').conflicts('user'))
    .addOption(new Option('--all', 'export the other members too').implies({ csv: true }).conflicts('user'));

  command.action(async (id: string, { group, user, csv, all }: Options) => {
    if (csv && cli.json) command.error('error: an export is CSV, and cannot be printed as JSON');
    const api = await cli.api();
    const base = path`/organizations/${id}/billable`;
    const query = new URLSearchParams({
      ...(group && { groupId: group }),
      ...(all && { all: 'true' }),
    }).toString();
    if (csv) return api.download(`${base}/export?${query}`, process.stdout);
    if (user) {
      const verdict = await api.get<Verdict>(`${base}/users/${user}?${query}`);
      return cli.print(verdict, `User ${user} is ${verdict.billable ? '' : 'not '}billable: ${verdict.step}`);
    }
    const counted = await api.get<BillableCount>(`${base}?${query}`);
    cli.print(counted, describeCount(counted));
  });
}
