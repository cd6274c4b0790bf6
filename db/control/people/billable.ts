import { Refusal } from '../../../domain/errors';
import {
  PROCEDURES,
  procedureOf,
  type BillableCount,
  type BilledUser,
  type BillingScope,
  type Fact,
  type Rule,
} from '../../../domain/people/billable';
import { LEVELS, roleAt } from '../../../domain/people/roles';
import { exists, type Database, type Reader, type Session } from '../../postgres';
import { getOrganization } from '../organizations';

// Compiling these queries takes longer than running them, and their hashes outgrow the default memory.
// The timeout frees the connection of an export whose reader has stalled.
const BEGIN = `begin isolation level repeatable read read only; set local jit = off; set local work_mem = '64MB';
  set local cursor_tuple_fraction = 1; set local idle_in_transaction_session_timeout = '30s'`;
const EXPORT_BATCH = 5000;

const FACTS: Record<Fact, string> = {
  active: `members.state = 'active'`,
  human: `members.kind = 'human'`,
  licensable: `members.kind in ('human', 'project_bot', 'service_account')`,
  listed: 'reach.user_id is not null',
  joined: 'level is not null',
  aboveMinimalAccess: `level > ${LEVELS.minimal_access}`,
  aboveGuest: `level > ${LEVELS.guest}`,
  ultimate: `(select plan from control.organizations where id = $1) = 'ultimate'`,
};

function rulesOf(scope: BillingScope): Rule[] {
  return PROCEDURES[procedureOf(scope)];
}

function condition({ when }: Rule): string {
  const tests = Object.entries(when).map(
    ([fact, holds]) => `(${FACTS[fact as Fact]}) is ${holds ? '' : 'not '}true`,
  );
  return tests.join(' and ') || 'true';
}

/**
 * A FROM item with each member of the organization $1, and the index of the rule that decides them for the
 * group $2. `among` tests a user's id, and is repeated because PostgreSQL carries no range across a join.
 */
function verdicts(scope: BillingScope, among = 'is not null'): string {
  const cases = rulesOf(scope).map((rule, index) => `when ${condition(rule)} then ${index}`);
  return `(
    with scope as not materialized (
      select id from control.resources
      where organization_id = $1 and kind <> 'personal' and ($2::bigint is null or ancestry @> array[$2::bigint])
    ), doors as (
      -- Where a share leads into the scope, and the highest role that it can give there.
      select unnest(g.ancestry) as id, max(max_role) as cap from control.shares s
        join scope on scope.id = s.resource_id join control.resources g on g.id = s.group_id
      group by 1
    ), reach as (
      select user_id, max(level) filter (where state = 'active') as level from (
        select m.user_id, m.state, greatest(m.role, case when c.exceeds_guest then ${LEVELS.reporter} end) as level
        from control.memberships m join scope on scope.id = m.resource_id
          left join control.custom_roles c on c.id = m.custom_role_id
        union all
        select m.user_id, m.state, least(m.role, cap) from control.memberships m join doors on doors.id = m.resource_id
        where m.organization_id = $1 or (select state = 'active' from control.organization_users
          where organization_id = m.organization_id and user_id = m.user_id)) held
      where user_id ${among} group by user_id
    ), members as (
      select o.user_id, o.uses_seat, u.username, u.state, u.kind, true as is_member
      from control.organization_users o join control.users u on u.id = o.user_id
      where o.organization_id = $1 and o.state = 'active' and o.user_id ${among} and u.id ${among}
    )
    -- In effect a left join. A full one is never a nested loop, which stale statistics would make quadratic.
    select members.user_id, username, uses_seat, level, case ${cases.join(' ')} end as rule
    from members full join reach on reach.user_id = members.user_id where coalesce(is_member, false)) verdicts`;
}

/** Reads at one snapshot, once the scope is known to exist. */
export function inScope<T>(
  control: Database,
  scope: BillingScope,
  read: (tx: Session) => Promise<T>,
): Promise<T> {
  const { organizationId, groupId } = scope;
  const topLevel = `select from control.resources where organization_id = $1 and id = $2 and kind = 'group' and parent_id is null`;
  return control.transaction(
    async (tx) => {
      await getOrganization(tx, organizationId);
      if (groupId !== undefined && !(await exists(tx, topLevel, [organizationId, groupId])))
        throw new Refusal('not_found', `Organization ${organizationId} has no top-level group ${groupId}.`);
      return read(tx);
    },
    { begin: BEGIN },
  );
}

export async function countBillable(tx: Reader, scope: BillingScope): Promise<BillableCount> {
  const rules = rulesOf(scope);
  const groups = await tx.rows<{ rule: number; usesSeat: boolean; users: number }>(
    `select rule, uses_seat as "usesSeat", count(*)::int as users from ${verdicts(scope)} group by 1, 2`,
    [scope.organizationId, scope.groupId],
  );
  const total = (counts: (group: (typeof groups)[number]) => boolean): number =>
    groups.filter(counts).reduce((sum, { users }) => sum + users, 0);
  return {
    procedure: procedureOf(scope),
    billable: total(({ rule }) => rules[rule]!.billable),
    seats: total(({ usesSeat }) => usesSeat),
    billableWithoutSeat: total(({ rule, usesSeat }) => rules[rule]!.billable && !usesSeat),
    steps: rules.map(({ step, billable }, index) => ({
      step,
      billable,
      users: total(({ rule }) => rule === index),
    })),
  };
}

interface Row extends Pick<BilledUser, 'userId' | 'username' | 'usesSeat'> {
  level: number | null;
  rule: number;
}

const FIELDS = 'user_id::float8 as "userId", username, uses_seat as "usesSeat", level, rule';

function show(scope: BillingScope, { level, rule, ...user }: Row): BilledUser {
  const { step, billable } = rulesOf(scope)[rule]!;
  return { ...user, role: level === null ? null : roleAt(level), billable, step };
}

export async function findVerdict(
  tx: Reader,
  scope: BillingScope,
  userId: number,
): Promise<BilledUser | undefined> {
  const values = [scope.organizationId, scope.groupId, userId];
  const [row] = await tx.rows<Row>(`select ${FIELDS} from ${verdicts(scope, '= $3')}`, values);
  return row && show(scope, row);
}

export interface Selection extends BillingScope {
  /** Also the members who are not billable. */
  all: boolean;
}

// Above every user's id.
const END = String(Number.MAX_SAFE_INTEGER);

function select(selection: Selection, after: string, upTo: string, limit?: number): [string, unknown[]] {
  const wanted = rulesOf(selection).flatMap(({ billable }, index) =>
    billable || selection.all ? [index] : [],
  );
  return [
    `select ${FIELDS} from ${verdicts(selection, 'between $3::bigint + 1 and $4')}
     where rule = any ($5) order by user_id limit $6`,
    [selection.organizationId, selection.groupId, after, upTo, wanted, limit],
  ];
}

/** Decides ever longer runs of members until the page is full, so that a page need not cost a whole count. */
export async function listBillable(
  tx: Reader,
  selection: Selection,
  limit: number,
  cursor = '0',
): Promise<BilledUser[]> {
  const page: Row[] = [];
  for (let after = cursor, run = 2 * limit; page.length < limit && after !== END; run *= 8) {
    const [last] = await tx.rows<{ id: string }>(
      `select user_id as id from control.organization_users where organization_id = $1 and user_id > $2
       order by user_id offset $3 limit 1`,
      [selection.organizationId, after, run],
    );
    const upTo = last?.id ?? END;
    page.push(...(await tx.rows<Row>(...select(selection, after, upTo, limit - page.length))));
    after = upTo;
  }
  return page.map((row) => show(selection, row));
}

export async function* streamBillable(tx: Session, selection: Selection): AsyncGenerator<BilledUser> {
  const [query, values] = select(selection, '0', END);
  await tx.run(`declare billable no scroll cursor for ${query}`, values);
  for (let rows; (rows = await tx.rows<Row>(`fetch ${EXPORT_BATCH} from billable`)).length > 0;)
    yield* rows.map((row) => show(selection, row));
}
