import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { decide, inMaintenance, setMaintenance } from '../../db/cell/policy';
import { cellNameSchema } from '../../domain/config';
import { GUARD_LEASE_MS } from '../../domain/fence';
import { organizationIdSchema } from '../../domain/organization';
import { ACCESSES, decisionSchema } from '../../domain/refusal';
import { requireInstalled } from '../../services/checks';
import { log } from '../../services/log';
import type { Platform } from '../../services/platform';
import { route } from '../route';

const maintenanceSchema = z.object({ cells: z.record(z.string(), z.boolean()) }).meta({ id: 'Maintenance' });

async function readMaintenance({ cells }: Platform): Promise<z.infer<typeof maintenanceSchema>> {
  const states = cells.map(async ({ name, db }) => [name, await inMaintenance(db)] as const);
  return { cells: Object.fromEntries(await Promise.all(states)) };
}

export const enforcementRoutes = [
  route({
    method: 'get',
    path: '/v1/cells/{cell}/decision',
    summary: 'Ask what the guard in a cell would answer',
    params: z.object({ cell: cellNameSchema }),
    query: z.strictObject({
      organizationId: organizationIdSchema,
      access: z.enum(ACCESSES).default('write'),
    }),
    answer: decisionSchema,
    handle: ({ params, query }, { platform }) =>
      decide(platform.cell(params.cell).db, query.organizationId, query.access),
  }),

  route({
    method: 'get',
    path: '/v1/maintenance',
    summary: 'Show which cells are in instance maintenance',
    answer: maintenanceSchema,
    handle: (_, { platform }) => readMaintenance(platform),
  }),

  route({
    method: 'put',
    path: '/v1/maintenance',
    summary: 'Start or end instance maintenance, in one cell or all',
    body: z.strictObject({ enabled: z.boolean(), cell: cellNameSchema.optional() }),
    answer: maintenanceSchema,
    async handle({ body: { enabled, cell } }, { platform, actor }) {
      const cells = cell ? [platform.cell(cell)] : platform.cells;
      await Promise.all(cells.map(requireInstalled));
      await Promise.all(cells.map(({ db }) => setMaintenance(db, enabled)));
      log.info({ actor, enabled, cell }, 'instance maintenance');
      await sleep(GUARD_LEASE_MS);
      return { cells: Object.fromEntries(cells.map(({ name }) => [name, enabled])) };
    },
  }),
];
