import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import type { Writable } from 'node:stream';
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { Config } from '../domain/config';
import { Refusal, type ErrorCode } from '../domain/errors';

const TIMEOUT_MS = 30_000;

export function apiUrlOf({ url, listen: { host, port } }: Config['api']): string {
  const reachable = { '0.0.0.0': '127.0.0.1', '::': '::1' }[host] ?? host;
  return url ?? `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`;
}

export class ApiClient {
  readonly #base: string;

  constructor(
    url: string,
    private readonly token: string,
  ) {
    this.#base = url.replace(/\/$/, '');
  }

  get<T>(path: string): Promise<T> {
    return this.#send('GET', path);
  }

  post<T>(path: string, body: object = {}): Promise<T> {
    return this.#send('POST', path, JSON.stringify(body));
  }

  put<T>(path: string, body: object): Promise<T> {
    return this.#send('PUT', path, JSON.stringify(body));
  }

  patch<T>(path: string, body: object): Promise<T> {
    return this.#send('PATCH', path, JSON.stringify(body));
  }

  async download(path: string, sink: Writable): Promise<void> {
    // No limit on the whole, which takes as long as its reader does.
    await pipeline(await this.#request('GET', path), sink, { end: false }).catch((cause: unknown) => {
      throw new Refusal('unavailable', 'The download broke off, and is incomplete.', { cause });
    });
  }

  delete<T>(path: string): Promise<T> {
    return this.#send('DELETE', path);
  }

  async #send<T>(method: string, path: string, body?: string): Promise<T> {
    const response = await this.#request(method, path, body, AbortSignal.timeout(TIMEOUT_MS));
    return (await this.#answered(json(response))) as T;
  }

  /** Not `fetch`, which takes a third of a command's time to load. */
  async #request(
    method: string,
    path: string,
    body?: string,
    signal?: AbortSignal,
  ): Promise<IncomingMessage> {
    const headers = { authorization: `Bearer ${this.token}`, 'content-type': 'application/json' };
    const { request } = this.#base.startsWith('https:') ? https : http;
    const response = await this.#answered(
      new Promise<IncomingMessage>((resolve, reject) =>
        request(`${this.#base}/v1${path}`, { method, headers, signal }, resolve)
          .on('error', reject)
          .end(body),
      ),
    );
    if (response.statusCode! < 300) return response;
    throw await this.#refusalIn(response);
  }

  /** Any code is passed on, since the API has some beyond a Refusal's, such as organization_read_only. */
  async #refusalIn(response: IncomingMessage): Promise<Refusal> {
    const problem = (await json(response).catch(() => null)) as { code?: ErrorCode; detail?: string } | null;
    if (problem?.code && problem.detail) return new Refusal(problem.code, problem.detail);
    // Not the API's own answer, but a proxy's or a stranger's.
    const status = response.statusCode!;
    const answered = `${new URL(this.#base).host} answered ${status}`;
    return status >= 500
      ? new Refusal('unavailable', `${answered}. Is cellwright serve running behind it?`)
      : new Refusal(
          'invalid_configuration',
          `${answered}, as the API would not. Check api.url or CELLWRIGHT_API_URL.`,
        );
  }

  #answered<T>(answer: Promise<T>): Promise<T> {
    return answer.catch((cause: unknown) => {
      const message = `No answer from the API at ${new URL(this.#base).host}. Is cellwright serve running?`;
      throw new Refusal('unavailable', message, { cause });
    });
  }
}

/** Builds a path whose interpolated values stay single segments. */
export function path(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}
