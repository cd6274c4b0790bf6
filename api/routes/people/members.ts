import { z } from 'zod';
import { getOrganization } from '../../../db/control/organizations';
import { requireJoinable } from '../../../db/control/people/joining';
import { getSettings, saveSettings } from '../../../db/control/people/settings';
import { addMember, changeMember, getMember, listMembers } from '../../../db/control/people/members';
import { Refusal } from '../../../domain/errors';
import { organizationSchema } from '../../../domain/organization';
import { settingsSchema, visibilitySchema } from '../../../domain/people/resource';
import { memberSchema, ROLES } from '../../../domain/people/user';
import { pageOf, pageQuery, paginate } from '../../pages';
import { route } from '../../route';
import { organizationParams as params } from '../organizations';
import { change } from './change';
import { memberParams } from './schemas';

const roleSchema = z.enum(ROLES);

export const memberRoutes = [
  route({
    method: 'post',
    path: '/v1/organizations/{id}/users',
    summary: 'Add a user to an organization',
    access: 'owner',
    params,
    body: z.strictObject({ userId: z.int().min(1), role: roleSchema.default('member') }),
    answer: memberSchema,
    handle: ({ params: { id }, body: { userId, role } }, context) =>
      change(context, id, async (tx, record) => {
        await requireJoinable(tx, id, { userId }, context.isAdmin);
        if (await addMember(tx, id, userId, role)) await record('member.added', { userId, role });
        const member = await getMember(tx, id, userId);
        if (member.role === role) return member;
        throw new Refusal(
          'already_member',
          `User ${userId} already has the role ${member.role}; PATCH changes it.`,
        );
      }),
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}/users',
    summary: 'List the members of an organization',
    access: 'member',
    params,
    query: z.strictObject(pageQuery),
    answer: pageOf(memberSchema),
    async handle({ params: { id }, query }, { platform: { control } }) {
      await getOrganization(control, id);
      return paginate(
        query.limit,
        (limit) => listMembers(control, id, limit, query.cursor),
        ({ userId }) => userId,
        (member) => member,
      );
    },
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}/users/{userId}',
    summary: 'Show a member. After a removal, a 404 says that the clean-up is done',
    access: 'member',
    params: memberParams,
    answer: memberSchema,
    handle: ({ params: { id, userId } }, { platform }) => getMember(platform.control, id, userId),
  }),

  route({
    method: 'patch',
    path: '/v1/organizations/{id}/users/{userId}',
    summary: "Change a member's role",
    access: 'owner',
    params: memberParams,
    body: z.strictObject({ role: roleSchema }),
    answer: memberSchema,
    handle: ({ params: { id, userId }, body: { role } }, context) =>
      change(context, id, async (tx, record) => {
        const member = await getMember(tx, id, userId);
        if (member.role === role) return member;
        if (member.state !== 'active')
          throw new Refusal('member_conflict', `User ${userId} is ${member.state}.`);
        await changeMember(tx, id, userId, { role, state: 'active' });
        await record('member.role_changed', { userId, role });
        return { ...member, role };
      }),
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}/profile',
    summary: 'Show what anyone may know of a public organization',
    access: 'visitor',
    params,
    answer: organizationSchema
      .pick({ id: true, name: true, path: true })
      .extend({ visibility: visibilitySchema }),
    async handle({ params: { id } }, { platform: { control } }) {
      const { name, path } = await getOrganization(control, id);
      return { id, name, path, visibility: (await getSettings(control, id)).visibility };
    },
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}/settings',
    summary: 'Show visibility, plan and delegation',
    access: 'member',
    params,
    answer: settingsSchema,
    async handle({ params: { id } }, { platform: { control } }) {
      await getOrganization(control, id);
      return getSettings(control, id);
    },
  }),

  route({
    method: 'patch',
    path: '/v1/organizations/{id}/settings',
    summary: 'Change visibility or delegation or, as an admin, the plan',
    access: 'owner',
    params,
    body: z.strictObject(settingsSchema.shape).partial(),
    answer: settingsSchema,
    handle: ({ params: { id }, body }, context) =>
      change(context, id, async (tx, record) => {
        if (body.plan && !context.isAdmin)
          throw new Refusal('forbidden', 'Only an admin may change the plan.');
        const settings = { ...(await getSettings(tx, id)), ...body };
        await saveSettings(tx, id, settings);
        await record('settings.changed', body);
        return settings;
      }),
  }),
];
