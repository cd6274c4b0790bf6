import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { z } from 'zod';

const MAX_ROUTES = 100_000;
const TIMEOUT_MS = 2000;

const routeSchema = z.object({ address: z.url(), epoch: z.number() });
export type Route = z.infer<typeof routeSchema>;

/** `unknown` is the control plane's answer, and `unreachable` the lack of one. */
type Lookup = Route | 'unknown' | 'unreachable';

/** Which cell serves each organization. A route never expires, since a cell says when it is not the home. */
export class Topology {
  private readonly routes = new LRUCache<string, Route>({ max: MAX_ROUTES });
  private readonly asking = new Map<string, Promise<Lookup>>();
  private failing = false;

  constructor(
    private readonly api: { url: string; token: string },
    private readonly logger: Logger,
  ) {}

  async find(id: string): Promise<Lookup> {
    return this.routes.get(id) ?? this.refresh(id);
  }

  /** Callers share one question. With the control plane down, the answer is the route already known. */
  refresh(id: string): Promise<Lookup> {
    const asking = this.asking.get(id) ?? this.learn(id).finally(() => this.asking.delete(id));
    this.asking.set(id, asking);
    return asking;
  }

  private async learn(id: string): Promise<Lookup> {
    try {
      const route = await this.classify(id);
      this.failing = false;
      if (!route) {
        this.routes.delete(id);
        return 'unknown';
      }
      // An equal epoch may bring a cell's new address. A lower one is from before a move.
      if (route.epoch >= (this.routes.get(id)?.epoch ?? 0)) this.routes.set(id, route);
    } catch (err) {
      if (!this.failing) this.logger.warn({ err }, 'Cannot read topology; using known routes meanwhile');
      this.failing = true;
    }
    return this.routes.get(id) ?? 'unreachable';
  }

  private async classify(id: string): Promise<Route | null> {
    const response = await fetch(`${this.api.url}/v1/topology/classify?type=organization&value=${id}`, {
      headers: { authorization: `Bearer ${this.api.token}` },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const body = await response.text();
    if (response.status === 404) return null;
    if (!response.ok) throw new Error(`Topology answered ${response.status}: ${body}`);
    return routeSchema.parse(JSON.parse(body));
  }
}
