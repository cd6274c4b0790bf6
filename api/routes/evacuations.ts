import { z } from 'zod';
import {
  changeEvacuation,
  createEvacuation,
  decideEvacuation,
  getEvacuation,
  listEvacuations,
} from '../../db/control/evacuations';
import { enlist, listEvacuees } from '../../db/control/evacuees';
import type { Reader } from '../../db/postgres';
import { cellNameSchema } from '../../domain/config';
import { Refusal, refuseIfAny } from '../../domain/errors';
import {
  EVACUATION_DECISION_SUMMARIES,
  EVACUATION_DECISIONS,
  evacuationSchema,
  evacueeSchema,
  type Evacuation,
} from '../../domain/evacuation';
import { organizationIdSchema } from '../../domain/organization';
import { loadSchema, requireInstalled } from '../../services/checks';
import { showEvacuation, showEvacuee } from '../../services/show';
import { pageOf, pageQuery, paginate } from '../pages';
import { route } from '../route';
import { checkEvacuation } from '../terminated';
import { moveRequestSchema } from './moves';

// Each move holds a few of the 30 connections that a worker has to a cell.
const MOST_AT_ONCE = 16;
const DEFAULT_MAX_FAILURES = 3;

const params = z.object({ id: z.guid('expected the id of an evacuation') });
const location = ({ id }: Evacuation): string => `/v1/evacuations/${id}`;

async function show(control: Reader, id: string): Promise<Evacuation> {
  return showEvacuation(control, await getEvacuation(control, id));
}

export const evacuationRoutes = [
  route({
    method: 'post',
    path: '/v1/evacuations',
    summary: 'Start moving every organization of a cell, or a list of them',
    body: moveRequestSchema.omit({ organizationId: true }).extend({
      from: cellNameSchema,
      // An empty list is more likely a script's mistake than a wish to move everything.
      organizationIds: z.array(organizationIdSchema).min(1).optional(),
      concurrency: z.int().min(1).max(MOST_AT_ONCE).default(4),
      maxFailures: z.int().min(1).optional(),
    }),
    answer: evacuationSchema,
    location,
    async handle({ body }, { platform, workflows, actor }) {
      const { from, to, organizationIds, concurrency, maxFailures, autoApprove, maxPause, ...flags } = body;
      if (from === to) throw new Refusal('invalid_request', `Cell ${from} cannot be its own destination.`);
      await Promise.all([platform.cell(from), platform.cell(to)].map(requireInstalled));
      await loadSchema(platform, platform.cell(from));
      const options = {
        wholeCell: !organizationIds,
        concurrency,
        // A dry run is there to find every failure.
        maxFailures: maxFailures ?? (flags.dryRun ? undefined : DEFAULT_MAX_FAILURES),
        autoApprove,
        move: { ...flags, maxPauseMs: maxPause },
      };
      return platform.control.transaction(async (tx) => {
        const id = await createEvacuation(tx, { source: from, destination: to, options, actor });
        // A list may name some that have already moved, so that the same command can be run again.
        const found = new Set(await enlist(tx, id, organizationIds ? [from, to] : [from], organizationIds));
        const missing = organizationIds?.filter((named) => !found.has(named)) ?? [];
        refuseIfAny('organization_not_found', `Cell ${from} has no such organization`, missing);
        const evacuation = await getEvacuation(tx, id);
        await workflows.wakeEvacuation(evacuation); // Before the commit, so that a failure leaves nothing behind.
        return showEvacuation(tx, evacuation);
      });
    },
  }),

  route({
    method: 'get',
    path: '/v1/evacuations',
    summary: 'List evacuations, newest first',
    query: z.strictObject({ ...pageQuery, unfinished: z.stringbool().optional() }),
    answer: pageOf(evacuationSchema),
    async handle({ query }, { platform: { control } }) {
      const page = await paginate(
        query.limit,
        (limit) => listEvacuations(control, { ...query, limit }),
        ({ position }) => position,
        (record) => record,
      );
      const items: Evacuation[] = [];
      for (const record of page.items) items.push(await showEvacuation(control, record));
      return { ...page, items };
    },
  }),

  route({
    method: 'get',
    path: '/v1/evacuations/{id}',
    summary: 'Show the plan, progress or summary of an evacuation',
    params,
    answer: evacuationSchema,
    async handle({ params: { id } }, { platform, workflows }) {
      const begin = 'begin isolation level repeatable read';
      return checkEvacuation(workflows, await platform.control.transaction((tx) => show(tx, id), { begin }));
    },
  }),

  route({
    method: 'get',
    path: '/v1/evacuations/{id}/organizations',
    summary: 'List the organizations of an evacuation, and how each stands',
    params,
    query: z.strictObject({ ...pageQuery, state: evacueeSchema.shape.state.optional() }),
    answer: pageOf(evacueeSchema),
    async handle({ params: { id }, query }, { platform: { control } }) {
      await getEvacuation(control, id);
      return paginate(
        query.limit,
        (limit) => listEvacuees(control, id, { ...query, limit }),
        ({ position }) => position,
        showEvacuee,
      );
    },
  }),

  ...EVACUATION_DECISIONS.map((decision) =>
    route({
      method: 'post',
      path: `/v1/evacuations/{id}/${decision}`,
      summary: EVACUATION_DECISION_SUMMARIES[decision],
      params,
      answer: evacuationSchema,
      location,
      handle: ({ params: { id } }, { platform, workflows, actor }) =>
        changeEvacuation(platform.control, id, async (tx, evacuation) => {
          await decideEvacuation(tx, evacuation, decision, actor);
          await workflows.wakeEvacuation(evacuation);
          return show(tx, id);
        }),
    }),
  ),
];
