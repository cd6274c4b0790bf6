import { Webhook } from 'standardwebhooks';
import type { Endpoint } from '../domain/hooks';

// Work that takes longer is answered with 202, and asked about again.
const TIMEOUT_S = 15;

export interface Answer {
  ok: boolean;
  status?: number;
  /** Safe to log and keep: it quotes neither the URL nor the receiver. */
  summary: string;
}

/** Posts once, signed by the Standard Webhooks scheme. Only the status counts, so the body is never read. */
export async function postSigned(
  { url, secret }: Endpoint,
  id: string,
  payload: object,
  signal?: AbortSignal,
): Promise<Answer> {
  const body = JSON.stringify(payload);
  const now = new Date();
  const timeout = AbortSignal.timeout(TIMEOUT_S * 1000);
  try {
    const response = await fetch(url, {
      method: 'POST',
      redirect: 'manual',
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
      headers: {
        'content-type': 'application/json',
        'webhook-id': id,
        'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
        'webhook-signature': new Webhook(secret).sign(id, now, body),
      },
      body,
    });
    await response.body?.cancel();
    return { ok: response.ok, status: response.status, summary: `answered ${response.status}` };
  } catch (error) {
    if (timeout.aborted) return { ok: false, summary: `gave no answer in ${TIMEOUT_S} s` };
    const code = (error as { cause?: { code?: string } }).cause?.code ?? 'no connection';
    return { ok: false, summary: `could not be reached (${code})` };
  }
}
