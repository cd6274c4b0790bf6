import { idSchema } from '../../domain/people/user';
import { path, type ApiClient } from '../client';
import { checkedBy, type Cli } from '../context';

export function addMemberCommands(cli: Cli): void {
  const members = cli.program
    .command('members')
    .description("end or restore a user's access to an organization");
  const add = (
    name: string,
    description: string,
    outcome: string,
    send: (api: ApiClient, member: string) => Promise<unknown>,
  ): void =>
    void members
      .command(name)
      .description(description)
      .argument('<id>', 'the organization')
      .argument('<user>', "the user's id", checkedBy(idSchema))
      .action(async (id: string, user: string) => {
        const member = await send(await cli.api(), path`/organizations/${id}/users/${user}`);
        cli.print(member, `User ${user} ${outcome} organization ${id}.`);
      });

  add('remove', 'end access at once, then delete their memberships', 'has lost access to', (api, member) =>
    api.delete(member),
  );
  add('ban', 'end access, and keep them out', 'is banned from', (api, member) => api.post(`${member}/ban`));
  add('unban', 'lift a ban', 'is no longer banned from', (api, member) => api.post(`${member}/unban`));
}
