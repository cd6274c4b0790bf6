import type { Member } from './carry-scripts';
import { SCHEDULER } from './layout';

/** The body of a carried job: a job, a flow or a scheduler as its store held it. */
export interface Bundle {
  cell: string;
  prefix: string;
  organizationId: string;
  digest: string;
  /** The root comes first. */
  members: [Member, ...Member[]];
}

export interface Arrival {
  /** The carried job's key. */
  key: string;
  cell: string;
  prefix: string;
  /** Members whose ids the destination already uses. */
  displaced: ReadonlySet<Member>;
}

/**
 * The members as the destination must hold them. Applications look jobs up by id, so an id changes only if
 * it is in use, or came from another queue's counter and so will be.
 */
export function readdress(bundle: Bundle, { key, cell, prefix, displaced }: Arrival): Member[] {
  const [root] = bundle.members;
  const sameCounters = bundle.cell === cell && bundle.prefix === prefix;
  const inUse = new Set([...displaced].map(({ queue, id }) => `${queue}:${id}`));
  const suffix = `-moved-${key.slice(0, 12)}`;

  const newId = (queue: string, id: string): string => {
    // A scheduler's next job is found by the scheduler's id, so the two change together.
    if (root.state === 'repeat') return inUse.size > 0 ? root.id + suffix + id.slice(root.id.length) : id;
    return inUse.has(`${queue}:${id}`) || (!sameCounters && /^\d+$/.test(id)) ? id + suffix : id;
  };
  const locate = (jobKey: string): { queueKey: string; id: string } => {
    const [queue = '', ...id] = jobKey.slice(bundle.prefix.length + 1).split(':');
    return { queueKey: `${prefix}:${queue}`, id: newId(queue, id.join(':')) };
  };
  const newKey = (jobKey: string): string => {
    if (!jobKey.startsWith(`${bundle.prefix}:`)) return jobKey;
    const { queueKey, id } = locate(jobKey);
    return `${queueKey}:${id}`;
  };
  const rekey = (byChild: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.entries(byChild).map(([child, value]) => [newKey(child), value]));

  return bundle.members.map((member) => {
    // A root's parent no longer waits for it, and the same key here could be another tenant's job.
    const { parentKey, parent, ...fields } = member.fields;
    if (member !== root && parentKey) {
      fields.parentKey = newKey(parentKey);
      fields.parent = JSON.stringify({ ...(JSON.parse(parent ?? '{}') as object), ...locate(parentKey) });
    }
    if (member !== root && root.state === 'repeat') {
      fields.rjk = newId(root.queue, root.id).slice(SCHEDULER.length);
    }
    // Should it be exported again, this makes its key differ from that of any earlier journey.
    fields.cellwright = key;
    return {
      ...member,
      id: newId(member.queue, member.id),
      fields,
      dependencies: member.dependencies.map(newKey),
      processed: rekey(member.processed),
      failed: rekey(member.failed),
      unsuccessful: rekey(member.unsuccessful),
    };
  });
}
