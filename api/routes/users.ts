import { z } from 'zod';
import { audit } from '../../db/control/audit';
import { getOrganization } from '../../db/control/organizations';
import { addMember, changeRole, createUser, findUser, getMember, listMembers } from '../../db/control/users';
import type { Reader } from '../../db/postgres';
import { Refusal } from '../../domain/errors';
import { organizationIdSchema } from '../../domain/organization';
import { memberSchema, ROLES, userIdSchema, userSchema, type User } from '../../domain/user';
import { requireRole } from '../access';
import { pageOf, pageQuery, paginate } from '../pages';
import { route } from '../route';
import { changeWritable } from '../writable';

const params = z.object({ id: organizationIdSchema });
const memberParams = params.extend({ userId: userIdSchema });
const roleSchema = z.enum(ROLES);

async function getUser(control: Reader, id: number, isVisible = true): Promise<User> {
  const user = isVisible && (await findUser(control, id));
  if (user) return user;
  throw new Refusal('user_not_found', `There is no user ${id}.`);
}

export const userRoutes = [
  route({
    method: 'post',
    path: '/v1/users',
    summary: 'Create a user, as an admin or an owner of their home organization',
    access: 'user',
    body: z.strictObject({
      username: z
        .string()
        .regex(/^\w[\w.-]{0,254}$/, 'expected up to 255 letters, digits, dots, dashes and underscores'),
      email: z.email({ pattern: z.regexes.html5Email }).max(254),
      homeOrganizationId: organizationIdSchema.optional(),
      admin: z.boolean().default(false),
    }),
    answer: userSchema,
    async handle({ body }, { platform: { control, config }, actor, isAdmin }) {
      const home = body.homeOrganizationId ?? config.defaultOrganization;
      if (!home)
        throw new Refusal('invalid_request', 'Give homeOrganizationId: there is no default organization.');
      if (!isAdmin && (await requireRole(control, home, actor.userId!)) !== 'owner')
        throw new Refusal('forbidden', 'Only an owner of the home organization may create its users.');
      if (!isAdmin && body.admin) throw new Refusal('forbidden', 'Only an admin may create an admin.');

      return changeWritable(control, home, async (tx) => {
        const user = await createUser(tx, { ...body, homeOrganizationId: home });
        await audit(tx, home, {
          event: 'user.created',
          actor,
          details: { userId: user.id, admin: user.admin },
        });
        return user;
      });
    },
  }),

  route({
    method: 'get',
    path: '/v1/users/{userId}',
    summary: 'Show a user, to themselves or an admin',
    access: 'user',
    params: z.object({ userId: userIdSchema }),
    answer: userSchema,
    handle: ({ params: { userId } }, { platform, actor, isAdmin }) =>
      getUser(platform.control, userId, isAdmin || userId === actor.userId),
  }),

  route({
    method: 'post',
    path: '/v1/organizations/{id}/users',
    summary: 'Add a user to an organization',
    access: 'owner',
    params,
    body: z.strictObject({ userId: z.int().min(1), role: roleSchema.default('member') }),
    answer: memberSchema,
    handle: ({ params: { id }, body: { userId, role } }, { platform, actor }) =>
      changeWritable(platform.control, id, async (tx) => {
        await getUser(tx, userId);
        if (await addMember(tx, id, userId, role))
          await audit(tx, id, { event: 'member.added', actor, details: { userId, role } });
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
    method: 'patch',
    path: '/v1/organizations/{id}/users/{userId}',
    summary: "Change a member's role",
    access: 'owner',
    params: memberParams,
    body: z.strictObject({ role: roleSchema }),
    answer: memberSchema,
    handle: ({ params: { id, userId }, body: { role } }, { platform, actor }) =>
      changeWritable(platform.control, id, async (tx) => {
        const member = await getMember(tx, id, userId);
        if (member.role === role) return member;
        await changeRole(tx, id, userId, role);
        await audit(tx, id, { event: 'member.role_changed', actor, details: { userId, role } });
        return { ...member, role };
      }),
  }),
];
