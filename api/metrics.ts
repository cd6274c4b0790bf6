import type { RequestHandler } from 'express';
import { Gauge, Registry } from 'prom-client';
import { GAUGES } from '../db/control/metrics';
import { Refusal } from '../domain/errors';
import type { Platform } from '../services/platform';
import type { Caller } from './auth';

/** Nothing is counted in memory, so every replica gives the same answer, and a restart loses nothing. */
export function metricsHandler(
  { config, control }: Platform,
  authenticate: (header?: string) => Promise<Caller>,
): RequestHandler {
  return async (request, response) => {
    if (!config.api.publicMetrics && !(await authenticate(request.get('authorization'))).isAdmin)
      throw new Refusal('forbidden', 'Only an admin may do this.');

    const registry = new Registry();
    for (const { name, query, ...description } of GAUGES) {
      const gauge = new Gauge({ name: `cellwright_${name}`, ...description, registers: [registry] });
      for (const { value, ...labels } of await control.rows<Record<string, string>>(query))
        gauge.set(labels, Number(value));
    }
    response.type(registry.contentType).send(await registry.metrics());
  };
}
