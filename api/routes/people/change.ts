import { audit } from '../../../db/control/audit';
import { changeOrganization } from '../../../db/control/organizations';
import type { Session } from '../../../db/postgres';
import type { Context } from '../../route';
import { requireWritable, rightsBeforeFreeze } from '../../writable';

/** Audits a change in the caller's name. */
export type Recorder = (event: string, details: Record<string, unknown>) => Promise<void>;
type Work<T> = (tx: Session, record: Recorder) => Promise<T>;

/** A write that respects a freeze. */
export function change<T>(context: Context, id: string, work: Work<T>, passesFreeze = false): Promise<T> {
  const { platform, actor } = context;
  return changeOrganization(platform.control, id, async (tx, organization) => {
    // Otherwise an owner's request that was under way could undo their own ban or demotion.
    await context.reauthorize(tx);
    const run = (): Promise<T> => work(tx, (event, details) => audit(tx, id, { event, actor, details }));
    if (!context.isAdmin) return rightsBeforeFreeze(tx, organization, run);
    if (!passesFreeze) requireWritable(organization);
    return run();
  });
}

/** A write that takes access away, which an admin may make through any freeze. */
export function endAccess<T>(context: Context, id: string, work: Work<T>): Promise<T> {
  return change(context, id, work, context.isAdmin);
}
