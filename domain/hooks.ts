// What Cellwright sends to other systems: hooks for the stores that it does not move, and notices for people.
import { z } from 'zod';
import type { Evacuation } from './evacuation';
import type { Decision, Operation, Status } from './operation';

export const endpointSchema = z.strictObject({
  url: z
    .url({ protocol: /^https?$/, error: 'expected an http:// or https:// URL' })
    .refine((url) => !/^\w+:\/*[^/?#]*@/.test(url), 'expected no user or password; calls are signed instead'),
  secret: z
    .string()
    .regex(
      /^whsec_([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/,
      'expected whsec_ and then at least 24 bytes in base64, such as from openssl rand -base64 32',
    ),
});
export type Endpoint = z.infer<typeof endpointSchema>;

export const hooksSchema = z
  .array(
    endpointSchema.extend({
      name: z.string().regex(/^[\w-]{1,63}$/, 'expected a name of letters, digits, dashes and underscores'),
    }),
  )
  .refine(
    (hooks) => new Set(hooks.map(({ name }) => name)).size === hooks.length,
    'expected each hook to have a name of its own',
  );

export type MoveEvent = 'copy' | 'final_sync' | 'discard' | 'purge';

export interface HookCall {
  /** The same for every repeat. */
  key: string;
  type: 'provision' | MoveEvent | 'erase';
  organizationId: string;
  operationId: string | null;
  /** A later operation has a higher one. */
  epoch: number;
  /** The cells whose data the receiver is to change. */
  cells: string[];
  from?: string;
  to?: string;
}

export type NoticeStatus = Extract<Status, 'escalated' | 'awaiting_approval' | 'failed'>;

/** An evacuation is escalated only through a move, which sends its own notice. */
export type EvacuationNoticeStatus = Exclude<NoticeStatus, 'escalated'>;

export type Notice = { timestamp: string; decisions: (Decision | 'retry')[] } & (
  | { type: `operation.${NoticeStatus}`; operation: Operation }
  | { type: `evacuation.${EvacuationNoticeStatus}`; evacuation: Evacuation }
);
