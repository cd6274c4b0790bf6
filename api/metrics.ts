import type { RequestHandler } from 'express';
import { Gauge, Registry } from 'prom-client';
import { readBacklog } from '../db/cell/move/changes';
import { followingMoves, GAUGES } from '../db/control/metrics';
import { Refusal } from '../domain/errors';
import type { Platform } from '../services/platform';
import type { Caller } from './auth';
import { ifPrompt } from './health';

/** Nothing is counted in memory, so every replica gives the same answer, and a restart loses nothing. */
export function metricsHandler(
  platform: Platform,
  authenticate: (header?: string, address?: string) => Promise<Caller>,
): RequestHandler {
  const { config, control } = platform;
  return async (request, response) => {
    if (
      !config.api.publicMetrics &&
      !(await authenticate(request.get('authorization'), request.socket.remoteAddress)).isAdmin
    )
      throw new Refusal('forbidden', 'Only an admin may do this.');

    const registry = new Registry();
    for (const { name, query, ...description } of GAUGES) {
      const gauge = new Gauge({ name: `cellwright_${name}`, ...description, registers: [registry] });
      for (const { value, ...labels } of await control.rows<Record<string, string>>(query))
        gauge.set(labels, Number(value));
    }
    await measureLag(platform, registry);
    response.type(registry.contentType).send(await registry.metrics());
  };
}

/** Read from each source, so that it goes on rising when no worker runs. */
async function measureLag(platform: Platform, registry: Registry): Promise<void> {
  const gauge = new Gauge({
    name: 'cellwright_catch_up_lag_changes',
    help: 'Changes on the source of a move that its copy does not have yet.',
    labelNames: ['organization_id', 'status'],
    registers: [registry],
  });
  const moves = await followingMoves(platform.control);
  await Promise.all(
    moves.map(async ({ organizationId, source, status }) => {
      const cell = platform.cells.find(({ name }) => name === source);
      const backlog = cell && (await ifPrompt(readBacklog(cell.db, organizationId)));
      if (backlog) gauge.set({ organization_id: organizationId, status }, backlog.changes);
    }),
  );
}
