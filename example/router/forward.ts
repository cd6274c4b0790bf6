import { type IncomingHttpHeaders, type IncomingMessage, STATUS_CODES } from 'node:http';
import { Readable } from 'node:stream';
import { Agent } from 'undici';

/** A body up to this size is kept, so that it can be sent again. */
const MAX_KEPT_BYTES = 1024 * 1024;
const REFUSALS = new Set<unknown>(['organization_read_only', 'organization_unavailable']);
/** These describe one connection, not the message. */
const HOP_HEADERS = ['connection', 'expect', 'keep-alive', 'te', 'trailer', 'transfer-encoding', 'upgrade'];

const cells = new Agent();

export interface Answer {
  status: number;
  headers: IncomingHttpHeaders;
  body: Readable;
  /** The code of a guard's 503: the only answer that is safe to retry. After any other, a write may have happened. */
  refusal?: string;
}

/** The whole body if it is small, and otherwise a stream of it. */
export async function takeBody(request: IncomingMessage): Promise<Buffer | Readable> {
  // A cell may stop reading and answer, and the client's connection must outlive that to carry the answer.
  const unread = (): AsyncIterable<Buffer> => request.iterator({ destroyOnReturn: false });
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of unread()) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > MAX_KEPT_BYTES) break;
  }
  if (bytes <= MAX_KEPT_BYTES) return Buffer.concat(chunks);

  async function* whole(): AsyncIterable<Buffer> {
    try {
      yield* chunks.splice(0);
      yield* unread();
    } finally {
      request.resume();
    }
  }
  return Readable.from(whole(), { objectMode: false });
}

export async function forward(
  origin: string,
  request: IncomingMessage,
  body: Buffer | Readable,
  signal: AbortSignal,
): Promise<Answer> {
  const response = await cells.request({
    origin,
    path: request.url!,
    method: request.method as 'GET',
    headers: { ...endToEnd(request.headers), 'x-forwarded-for': request.socket.remoteAddress },
    body,
    signal,
  });
  const answer = { status: response.statusCode, headers: endToEnd(response.headers), body: response.body };
  const refusal = String(response.headers['x-organization-refusal']);
  if (answer.status !== 503 || !REFUSALS.has(refusal)) return answer;
  // Read now, so that a held request occupies no connection to the cell.
  return { ...answer, refusal, body: Readable.from(Buffer.from(await response.body.arrayBuffer())) };
}

export function problem(status: number, detail: string): Answer {
  return {
    status,
    headers: { 'content-type': 'application/problem+json', ...(status === 503 && { 'retry-after': '1' }) },
    body: Readable.from(JSON.stringify({ title: STATUS_CODES[status], status, detail })),
  };
}

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  const dropped = new Set([
    ...HOP_HEADERS,
    ...String(headers.connection)
      .toLowerCase()
      .split(/\s*,\s*/),
  ]);
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !dropped.has(name)));
}
