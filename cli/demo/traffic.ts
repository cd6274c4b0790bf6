import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Deployment } from './deployment';

const THINK_MS = 20;
/** Far sooner than `Retry-After` asks, so that the gap measured is the move's and not the client's. */
const RETRY_MS = 10;
const REQUEST_TIMEOUT_MS = 30_000;
const WRITES_PER_PIPELINE = 10;

export type Table = 'issues' | 'notes' | 'pipelines';

/** The column of each table that holds a write's unique text. */
export const TEXT_COLUMN = { issues: 'title', notes: 'body', pipelines: 'ref' } as const;

export interface Write {
  table: Table;
  id: string;
  text: string;
  cell: string;
  /** When it was acknowledged, on the monotonic clock. */
  at: number;
}

/** One organization's users. They follow topology, try again on a 503, and remember every answer. */
export class Traffic {
  readonly acknowledged: Write[] = [];
  readonly errors: string[] = [];
  retries = 0;
  private route = { cell: '', address: '' };
  private clients: Promise<void>[] = [];
  private stopping = false;

  constructor(
    private readonly api: Pick<Deployment, 'apiUrl' | 'token'>,
    readonly organizationId: string,
  ) {}

  async start(clients: number): Promise<void> {
    await this.classify();
    const [project] = await read<[{ id: string }]>(await this.request('projects'));
    this.clients = Array.from({ length: clients }, () => this.runClient(project.id));
  }

  async stop(): Promise<void> {
    this.stopping = true;
    await Promise.all(this.clients);
  }

  private async runClient(projectId: string): Promise<void> {
    let issueId: string | undefined;
    for (let turn = 1; !this.stopping; turn++) {
      try {
        if (turn % WRITES_PER_PIPELINE === 0) await this.write(`projects/${projectId}`, 'pipelines');
        else if (issueId && turn % 2 === 0) await this.write(`issues/${issueId}`, 'notes');
        else issueId = await this.write(`projects/${projectId}`, 'issues');
      } catch (error) {
        this.errors.push(String(error));
      }
      await sleep(THINK_MS);
    }
  }

  private async write(parent: string, table: Table): Promise<string | undefined> {
    const text = randomUUID();
    while (!this.stopping) {
      const { cell } = this.route;
      const response = await this.request(`${parent}/${table}`, { [TEXT_COLUMN[table]]: text });
      if (response.status !== 503) {
        const { id } = await read<{ id: string }>(response);
        this.acknowledged.push({ table, id, text, cell, at: performance.now() });
        return id;
      }
      this.retries++;
      await response.arrayBuffer();
      await sleep(RETRY_MS);
      await this.classify();
    }
    return undefined;
  }

  private request(path: string, body?: object): Promise<Response> {
    return fetch(`${this.route.address}/organizations/${this.organizationId}/${path}`, {
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
      headers: { 'content-type': 'application/json' },
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
  }

  private async classify(): Promise<void> {
    const query = new URLSearchParams({ type: 'organization', value: this.organizationId });
    const response = await fetch(`${this.api.apiUrl}/v1/topology/classify?${query.toString()}`, {
      headers: { authorization: `Bearer ${this.api.token}` },
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    this.route = await read(response);
  }
}

async function read<Body>(response: Response): Promise<Body> {
  if (!response.ok) throw new Error(`${response.url} answered ${response.status}: ${await response.text()}`);
  return (await response.json()) as Body;
}
