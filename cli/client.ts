import type { Config } from '../domain/config';
import { isErrorCode, Refusal } from '../domain/errors';

const TIMEOUT_MS = 30_000;

export class ApiClient {
  readonly #base: string;

  constructor(private readonly api: Config['api']) {
    const { host, port } = api.listen;
    const reachable = { '0.0.0.0': '127.0.0.1', '::': '::1' }[host] ?? host;
    this.#base =
      api.url?.replace(/\/$/, '') ??
      `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`;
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

  async #send<T>(method: string, path: string, body?: string): Promise<T> {
    const headers = { authorization: `Bearer ${this.api.adminToken}`, 'content-type': 'application/json' };
    let response: Response;
    let answer: { code?: unknown; detail?: string };
    try {
      response = await fetch(`${this.#base}/v1${path}`, {
        method,
        headers,
        body,
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      answer = (await response.json()) as typeof answer;
    } catch (cause) {
      const message = `No answer from the API at ${new URL(this.#base).host}. Is cellwright serve running?`;
      throw new Refusal('unavailable', message, { cause });
    }
    if (response.ok) return answer as T;
    throw new Refusal(
      isErrorCode(answer.code) ? answer.code : 'internal',
      answer.detail ?? response.statusText,
    );
  }
}

/** Builds a path whose interpolated values stay single segments. */
export function path(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}
