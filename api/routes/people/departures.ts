// Ending a user's access: removal, bans and account deletion.
import { z } from 'zod';
import { markDeleting } from '../../../db/control/people/accounts';
import { holdCandidate } from '../../../db/control/people/joining';
import { changeMember, getMember } from '../../../db/control/people/members';
import { deleteMarkedRow } from '../../../db/control/people/removal';
import { findUser } from '../../../db/control/people/users';
import type { Session } from '../../../db/postgres';
import { Refusal } from '../../../domain/errors';
import {
  memberSchema,
  userSchema,
  type Member,
  type MemberState,
  type User,
} from '../../../domain/people/user';
import { requireRole } from '../../access';
import { route, type Context } from '../../route';
import type { CleanUp } from '../../workflows';
import { change, endAccess, type Recorder } from './change';
import { requireAccount } from './rights';
import { memberParams, userParams } from './schemas';

type Place = z.output<typeof memberParams>;

/** Commits `mark` even with Temporal down, since ending access cannot wait. Repeating it starts the clean-up again. */
export async function depart<T>(
  context: Context,
  cleanUp: CleanUp,
  { id, userId }: Place,
  mark: (tx: Session, record: Recorder) => Promise<T>,
): Promise<T> {
  const { marked, isStarted } = await endAccess(context, id, async (tx, record) => ({
    marked: await mark(tx, record),
    // Before the commit, so that no crash can leave a mark without its workflow.
    isStarted: await context.workflows
      .cleanUp(cleanUp, { organizationId: id, userId, actor: context.actor })
      .then(
        () => true,
        () => false,
      ),
  }));
  if (isStarted) return marked;
  throw new Refusal(
    'unavailable',
    'Access has ended, but Temporal did not start the clean-up. Repeat the request.',
  );
}

const EVENTS = { removing: 'member.removal_started', banned: 'member.banned', active: 'member.unbanned' };

/** Whoever loses access stops being an owner, so that lifting a ban does not hand the organization back. */
export async function setMemberState(
  tx: Session,
  record: Recorder,
  { id, userId }: Place,
  state: MemberState,
): Promise<Member> {
  const member = await getMember(tx, id, userId);
  if (member.state === state) return member;
  if (member.state === 'removing') throw new Refusal('member_conflict', `User ${userId} is being removed.`);
  if (member.state === 'banned' && state === 'removing')
    throw new Refusal(
      'member_conflict',
      `User ${userId} is banned, and removal would lift that. Unban them first.`,
    );
  await changeMember(tx, id, userId, { role: 'member', state });
  await record(EVENTS[state], { userId });
  return { ...member, role: 'member', state };
}

/** A ban outlasts an isolation. Lifting it must not let the user back in across that boundary, so it removes them. */
async function unban(tx: Session, record: Recorder, place: Place): Promise<Member> {
  const { id, userId } = place;
  const candidate = await holdCandidate(tx, id, { userId });
  const member = await setMemberState(tx, record, place, 'active');
  if (candidate?.row !== 'banned' || !candidate.isAcrossBoundary) return member;
  const removed = await setMemberState(tx, record, place, 'removing');
  await deleteMarkedRow(tx, id, userId);
  await record('member.removed', { userId });
  return removed;
}

export function deleteAccount(
  context: Context,
  { id: userId, kind, homeOrganizationId: id }: User,
): Promise<User> {
  if (kind === 'ghost') throw new Refusal('invalid_request', 'The ghost goes only with its organization.');
  return depart(context, 'deleteAccount', { id, userId }, async (tx, record) => {
    const user = await findUser(tx, userId);
    if (user?.homeOrganizationId !== id)
      throw new Refusal('member_conflict', 'The user has changed. Try again.');
    if (user.state !== 'deleting') {
      await markDeleting(tx, userId);
      await record('user.deletion_started', { userId });
    }
    return { ...user, state: 'deleting' };
  });
}

export const ofUser = ({ id }: User): string => `/v1/users/${id}`;

export const departureRoutes = [
  route({
    method: 'delete',
    path: '/v1/organizations/{id}/users/{userId}',
    summary: 'Remove a user, as an owner or that user. Access ends at once, and the clean-up follows',
    access: 'member',
    params: memberParams,
    answer: memberSchema.extend({ organizationId: z.string() }),
    location: ({ organizationId, userId }) =>
      `/v1/organizations/${encodeURIComponent(organizationId)}/users/${userId}`,
    async handle({ params }, context) {
      const { id, userId } = params;
      const { platform, actor, isAdmin } = context;
      if (
        !isAdmin &&
        userId !== actor.userId &&
        (await requireRole(platform.control, id, actor.userId!)) !== 'owner'
      )
        throw new Refusal('forbidden', 'Only an owner may remove somebody else.');
      return depart(context, 'removeMember', params, async (tx, record) => {
        if ((await findUser(tx, userId))?.homeOrganizationId === id)
          throw new Refusal(
            'member_conflict',
            `This is the home of user ${userId}. Ban, re-home or delete them instead.`,
          );
        return { ...(await setMemberState(tx, record, params, 'removing')), organizationId: id };
      });
    },
  }),

  route({
    method: 'post',
    path: '/v1/organizations/{id}/users/{userId}/ban',
    summary: "End a member's access, and keep them out",
    access: 'owner',
    params: memberParams,
    answer: memberSchema,
    handle: ({ params }, context) =>
      endAccess(context, params.id, (tx, record) => setMemberState(tx, record, params, 'banned')),
  }),

  route({
    method: 'post',
    path: '/v1/organizations/{id}/users/{userId}/unban',
    summary: 'Lift a ban',
    access: 'owner',
    params: memberParams,
    answer: memberSchema,
    handle: ({ params }, context) => change(context, params.id, (tx, record) => unban(tx, record, params)),
  }),

  route({
    method: 'delete',
    path: '/v1/users/{userId}',
    summary: 'Delete an account, as that user or an admin. What they wrote goes to the ghost',
    access: 'user',
    params: userParams,
    answer: userSchema,
    location: ofUser,
    handle: async ({ params }, context) =>
      deleteAccount(context, await requireAccount(context.platform.control, context, params.userId)),
  }),
];
