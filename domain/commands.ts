import type { Actor } from './lifecycle';
import type { Reason } from './states';

/** A request to change one organization, as the API hands it to the lifecycle workflow. */
export interface Command {
  id: string;
  type: 'thaw' | 'confirm' | 'soft_delete' | 'restore';
  actor: Actor;
  /** Of the hold to thaw. */
  reason?: Reason;
  /** Soft-deletes an organization that is not empty. */
  withContents?: boolean;
  /** In epoch milliseconds. The API stops waiting soon after, and what it reports as failed must not run. */
  notAfter: number;
}
