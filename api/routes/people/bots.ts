import { z } from 'zod';
import { getOrganization } from '../../../db/control/organizations';
import { createBot } from '../../../db/control/people/accounts';
import { findUser, listBots } from '../../../db/control/people/users';
import { Refusal } from '../../../domain/errors';
import { BOT_KINDS, usernameSchema, userSchema } from '../../../domain/people/user';
import { pageById, pageOf, pageQuery } from '../../pages';
import { route } from '../../route';
import { organizationParams } from '../organizations';
import { change } from './change';
import { deleteAccount, ofUser } from './departures';
import { memberParams } from './schemas';

export const botRoutes = [
  route({
    method: 'post',
    path: '/v1/organizations/{id}/bots',
    summary: 'Create a bot, under an alias that is unique in the organization',
    access: 'owner',
    params: organizationParams,
    body: z.strictObject({ alias: usernameSchema, kind: z.enum(BOT_KINDS).default('service_account') }),
    answer: userSchema,
    handle: ({ params: { id }, body: { alias, kind } }, context) =>
      change(context, id, async (tx, record) => {
        // It would be free under a licence.
        if (kind === 'internal_bot' && !context.isAdmin)
          throw new Refusal('forbidden', 'Only an admin may create an internal bot.');
        const bot = await createBot(tx, id, kind, alias);
        await record('user.created', { userId: bot.id, kind });
        return bot;
      }),
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}/bots',
    summary: 'List the bots and the ghost',
    access: 'member',
    params: organizationParams,
    query: z.strictObject(pageQuery),
    answer: pageOf(userSchema),
    async handle({ params: { id }, query }, { platform: { control } }) {
      await getOrganization(control, id);
      return pageById(query.limit, (limit) => listBots(control, id, limit, query.cursor));
    },
  }),

  route({
    method: 'delete',
    path: '/v1/organizations/{id}/bots/{userId}',
    summary: 'Delete a bot',
    access: 'owner',
    params: memberParams,
    answer: userSchema,
    location: ofUser,
    async handle({ params: { id, userId } }, context) {
      const bot = await findUser(context.platform.control, userId);
      if (bot?.homeOrganizationId === id && bot.kind !== 'human') return deleteAccount(context, bot);
      throw new Refusal('user_not_found', 'There is no such bot.');
    },
  }),
];
