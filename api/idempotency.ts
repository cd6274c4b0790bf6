import { createHash, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  findKey,
  forgetKey,
  saveReply,
  sweepKeys,
  takeKey,
  type KeyedRequest,
} from '../db/control/idempotency';
import type { Reader } from '../db/postgres';
import { Refusal } from '../domain/errors';
import type { Actor } from '../domain/lifecycle';
import { describeFailure } from '../services/failure';
import { log } from '../services/log';
import type { Input, Reply, Route } from './route';

// Longer than the slowest call to Temporal. A repeat polls, since waiting on a lock would use up the pool.
const PATIENCE_MS = 10_000;
const POLL_MS = 50;

interface Call {
  key: string;
  actor: Actor;
  route: Route;
  input: Input;
}

/** Runs a request once for its caller's key, and gives every repeat the first reply. */
export async function replyOnce(control: Reader, call: Call, run: () => Promise<Reply>): Promise<Reply> {
  const request = identify(call);
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await takeKey(control, request))) {
    const first = await findKey<Reply>(control, request);
    if (first && !first.isSame)
      throw new Refusal('idempotency_key_reused', 'This Idempotency-Key was used for another request.');
    if (first?.reply) return first.reply;
    if (Date.now() > deadline)
      throw new Refusal(
        'request_in_progress',
        'The first request with this key has no answer yet. Try again.',
      );
    await sleep(POLL_MS);
  }

  const reply = await run();
  // The reply does not wait for this, nor fail with it. A repeat does wait.
  remember(control, request, reply, subjectOf(call, reply)).catch((error: unknown) =>
    log.error(describeFailure(error), 'could not record the answer to an Idempotency-Key'),
  );
  return reply;
}

async function remember(
  control: Reader,
  request: KeyedRequest,
  reply: Reply,
  organizationId: string | undefined,
): Promise<void> {
  const kept = reply.status < 500 && (await saveReply(control, request, reply, organizationId));
  await (kept ? sweepKeys(control) : forgetKey(control, request));
}

function identify({ key, actor, route, input }: Call): KeyedRequest {
  if (!/^[ -~]{1,255}$/.test(key))
    throw new Refusal('invalid_request', 'Idempotency-Key: expected 1 to 255 printable ASCII characters');
  // Of the parsed input, so that spacing and the order of keys make no difference.
  const fingerprint = createHash('sha256')
    .update(JSON.stringify([route.path, input]))
    .digest();
  return { caller: `${actor.type}:${actor.name}`, key, fingerprint, attempt: randomUUID() };
}

/** The organization that a reply is about, and is erased with. */
function subjectOf({ route, input }: Call, reply: Reply): string | undefined {
  type Names = Partial<Record<'id' | 'organizationId' | 'homeOrganizationId', string>>;
  const { id, organizationId, homeOrganizationId } = {
    ...(input.body as Names),
    ...(reply.body as Names),
    ...(input.params as Names),
  };
  return route.path.startsWith('/v1/organizations') ? id : (organizationId ?? homeOrganizationId);
}
