import type { Reader } from '../postgres';

export interface KeyedRequest {
  caller: string;
  key: string;
  fingerprint: Buffer;
  /** Tells this try from others of the same request. */
  attempt: string;
}

const EXPIRED = 'expires_at < now()';
const OURS = 'caller = $1 and key = $2 and attempt = $3';

/** Whether this attempt is the one to run. Its lease outlasts any request, and frees the key after a crash. */
export async function takeKey(control: Reader, request: KeyedRequest): Promise<boolean> {
  const taken = await control.rows(
    `insert into control.idempotency_keys as k (caller, key, attempt, fingerprint, expires_at)
     values ($1, $2, $3, $4, now() + interval '1 minute')
     on conflict (caller, key) do update
       set attempt = $3, fingerprint = $4, expires_at = excluded.expires_at, reply = null, organization_id = null
       where k.${EXPIRED}
     returning 1`,
    [request.caller, request.key, request.attempt, request.fingerprint],
  );
  return taken.length > 0;
}

export async function findKey<Reply>(
  control: Reader,
  { caller, key, fingerprint }: KeyedRequest,
): Promise<{ isSame: boolean; reply: Reply | null } | undefined> {
  const [row] = await control.rows<{ isSame: boolean; reply: Reply | null }>(
    'select fingerprint = $3 as "isSame", reply from control.idempotency_keys where caller = $1 and key = $2',
    [caller, key, fingerprint],
  );
  return row;
}

/** False if the organization is gone: nothing about it may be kept then. */
export async function saveReply(
  control: Reader,
  { caller, key, attempt }: KeyedRequest,
  reply: object,
  organizationId: string | undefined,
): Promise<boolean> {
  const saved = await control.rows(
    `update control.idempotency_keys set reply = $4, organization_id = $5, expires_at = now() + interval '1 day'
     where ${OURS} and ($5::text is null or exists (select from control.organizations where id = $5 for key share))
     returning 1`,
    [caller, key, attempt, reply, organizationId],
  );
  return saved.length > 0;
}

export async function forgetKey(control: Reader, { caller, key, attempt }: KeyedRequest): Promise<void> {
  await control.rows(`delete from control.idempotency_keys where ${OURS}`, [caller, key, attempt]);
}

/** Each new key clears many old ones, so the table needs no timer. */
export async function sweepKeys(control: Reader): Promise<void> {
  await control.rows(
    `delete from control.idempotency_keys where (caller, key) in
       (select caller, key from control.idempotency_keys where ${EXPIRED} limit 100 for update skip locked)`,
  );
}
