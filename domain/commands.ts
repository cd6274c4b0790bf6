import type { Actor } from './lifecycle';
import type { Reason } from './states';

/** A request to change one organization, as the API hands it to the lifecycle workflow. */
export interface Command {
  id: string;
  type: 'thaw';
  actor: Actor;
  reason?: Reason;
  /** In epoch milliseconds. The API stops waiting soon after, and what it reports as failed must not run. */
  notAfter: number;
}
