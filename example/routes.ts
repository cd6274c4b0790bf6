import type { Queue } from 'bullmq';
import { currentOrganization, jobData } from 'cellwright/guard';
import { type ErrorRequestHandler, type Response, Router } from 'express';
import type { Pool } from 'pg';
import type { Logger } from 'pino';
import { z } from 'zod';
import { idSchema, textSchema } from './scope';

export const CREATE_ISSUE = `insert into issues (organization_id, project_id, title, search_title)
  select organization_id, id, $3, lower($3) from projects where organization_id = $1 and id = $2 returning *`;

type Row = { id: string };

/** Everything under /organizations/:organizationId. No route checks for a freeze: the guard has. */
export function organizationRoutes(pool: Pool, pipelines: Queue): Router {
  /** Runs a statement whose $1 is the current organization. */
  async function query(sql: string, ...values: string[]): Promise<Row[]> {
    return (await pool.query<Row>(sql, [currentOrganization(), ...values])).rows;
  }
  const routes = Router();

  for (const table of ['projects', 'issues', 'pipelines']) {
    routes.get(`/${table}`, async (_request, response) => {
      response.json(
        await query(`select * from ${table} where organization_id = $1 order by id desc limit 20`),
      );
    });
  }

  routes.get('/issues/:issueId/notes', async (request, response) => {
    const notes = await query(
      `select notes.* from notes join issues on issues.id = issue_id
       where organization_id = $1 and issue_id = $2 order by notes.id desc limit 20`,
      idSchema.parse(request.params.issueId),
    );
    response.json(notes);
  });

  routes.post('/projects/:projectId/issues', async (request, response) => {
    const [issue] = await query(
      CREATE_ISSUE,
      idSchema.parse(request.params.projectId),
      z.object({ title: textSchema }).parse(request.body).title,
    );
    answerCreated(response, issue);
  });

  routes.post('/issues/:issueId/notes', async (request, response) => {
    const [note] = await query(
      `insert into notes (issue_id, body)
       select id, $3 from issues where organization_id = $1 and id = $2 returning *`,
      idSchema.parse(request.params.issueId),
      z.object({ body: textSchema }).parse(request.body).body,
    );
    answerCreated(response, note);
  });

  routes.post('/projects/:projectId/pipelines', async (request, response) => {
    const [pipeline] = await query(
      `insert into pipelines (organization_id, project_id, ref)
       select organization_id, id, $3 from projects where organization_id = $1 and id = $2 returning *`,
      idSchema.parse(request.params.projectId),
      z.object({ ref: textSchema }).parse(request.body).ref,
    );
    if (pipeline) {
      // 5. jobData() stamps the job with the organization, for the worker and for a drain.
      await pipelines.add('run-pipeline', jobData({ pipelineId: pipeline.id }), { removeOnComplete: true });
    }
    answerCreated(response, pipeline);
  });

  return routes;
}

function answerCreated(response: Response, row: Row | undefined): void {
  if (row) response.status(201).json(row);
  else response.status(404).json({ detail: 'Not found.' });
}

export function answerErrors(logger: Logger): ErrorRequestHandler {
  return (error: Error & { status?: number }, _request, response, _next) => {
    if (error instanceof z.ZodError) return response.status(400).json({ detail: z.prettifyError(error) });
    if (error.status && error.status < 500)
      return response.status(error.status).json({ detail: error.message });
    logger.error(error);
    return response.status(500).json({ detail: 'Something went wrong.' });
  };
}
