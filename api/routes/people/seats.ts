import { z } from 'zod';
import {
  countBillable,
  findVerdict,
  inScope,
  listBillable,
  streamBillable,
} from '../../../db/control/people/billable';
import { setSeatUse } from '../../../db/control/people/members';
import { Refusal } from '../../../domain/errors';
import {
  billableCountSchema,
  billedUserSchema,
  OUTSIDER,
  verdictSchema,
  type BilledUser,
} from '../../../domain/people/billable';
import { idSchema } from '../../../domain/people/user';
import { CsvFile, csvFileSchema } from '../../csv';
import { pageOf, pageQuery, paginate } from '../../pages';
import { route } from '../../route';
import { organizationParams as params } from '../organizations';
import { change } from './change';
import { memberParams } from './schemas';

const scopeQuery = z.strictObject({ groupId: idSchema.optional() });
const selectionQuery = scopeQuery.extend({ all: z.stringbool().default(false) });

export const seatRoutes = [
  route({
    method: 'put',
    path: '/v1/organizations/{id}/users/{userId}/seat',
    summary: 'Say whether a member uses a seat',
    access: 'owner',
    params: memberParams,
    body: z.strictObject({ usesSeat: z.boolean() }),
    answer: z.object({ userId: z.int(), usesSeat: z.boolean() }),
    handle: ({ params: { id, userId }, body: { usesSeat } }, context) =>
      change(context, id, async (tx, record) => {
        if (!(await setSeatUse(tx, id, userId, usesSeat)))
          throw new Refusal('user_not_found', `User ${userId} is not a member of organization ${id}.`);
        await record('member.seat_set', { userId, usesSeat });
        return { userId, usesSeat };
      }),
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}/billable',
    summary: "Count the billable members of a top-level group or, without one, of the organization's licence",
    access: 'owner',
    params,
    query: scopeQuery,
    answer: billableCountSchema,
    handle({ params: { id }, query }, { platform }) {
      const scope = { ...query, organizationId: id };
      return inScope(platform.control, scope, (tx) => countBillable(tx, scope));
    },
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}/billable/users',
    summary: 'List the billable members, or all members, with the step that decided each',
    access: 'owner',
    params,
    query: selectionQuery.extend(pageQuery),
    answer: pageOf(billedUserSchema),
    handle({ params: { id }, query }, { platform }) {
      const selection = { ...query, organizationId: id };
      return paginate(
        query.limit,
        (limit) =>
          inScope(platform.control, selection, (tx) => listBillable(tx, selection, limit, query.cursor)),
        ({ userId }) => userId,
        (user) => user,
      );
    },
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}/billable/users/{userId}',
    summary: 'Say whether a user is billable, and which step decided it',
    access: 'owner',
    params: memberParams,
    query: scopeQuery,
    answer: verdictSchema,
    async handle({ params: { id, userId }, query }, { platform }) {
      const scope = { ...query, organizationId: id };
      const { billable, step } =
        (await inScope(platform.control, scope, (tx) => findVerdict(tx, scope, userId))) ?? OUTSIDER;
      return { userId, billable, step };
    },
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}/billable/export',
    summary: 'Export that list as CSV',
    access: 'owner',
    params,
    query: selectionQuery,
    answer: csvFileSchema,
    async handle({ params: { id }, query }, { platform }) {
      const selection = { ...query, organizationId: id };
      return new CsvFile<BilledUser>(
        'billable.csv',
        ['userId', 'username', 'role', 'usesSeat', 'billable', 'step'],
        (write) => inScope(platform.control, selection, (tx) => write(streamBillable(tx, selection))),
      );
    },
  }),
];
