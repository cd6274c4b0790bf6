import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

const THINK_MS = 20;
const REQUEST_TIMEOUT_MS = 30_000;
const WRITES_PER_PIPELINE = 10;

export type Table = 'issues' | 'notes' | 'pipelines';

/** The column of each table that holds a write's unique text. */
export const TEXT_COLUMN = { issues: 'title', notes: 'body', pipelines: 'ref' } as const;

export interface Write {
  table: Table;
  id: string;
  text: string;
  /** When it was acknowledged, on the monotonic clock. */
  at: number;
}

/** One organization's users. They know only the router, never try again, and remember every answer. */
export class Traffic {
  readonly acknowledged: Write[] = [];
  readonly errors: string[] = [];
  private clients: Promise<void>[] = [];
  private stopping = false;

  constructor(
    private readonly routerUrl: string,
    readonly organizationId: string,
  ) {}

  async start(clients: number): Promise<void> {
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

  private async write(parent: string, table: Table): Promise<string> {
    const text = randomUUID();
    const response = await this.request(`${parent}/${table}`, { [TEXT_COLUMN[table]]: text });
    const { id } = await read<{ id: string }>(response);
    this.acknowledged.push({ table, id, text, at: performance.now() });
    return id;
  }

  private request(path: string, body?: object): Promise<Response> {
    return fetch(`${this.routerUrl}/organizations/${this.organizationId}/${path}`, {
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
      headers: { 'content-type': 'application/json' },
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
  }
}

async function read<Body>(response: Response): Promise<Body> {
  if (!response.ok) throw new Error(`${response.url} answered ${response.status}: ${await response.text()}`);
  return (await response.json()) as Body;
}
