import { createHash } from 'node:crypto';
import { type Guard, lfsSurface } from 'cellwright/guard';
import { json, raw, type Request, Router } from 'express';
import type { Pool } from 'pg';
import { z } from 'zod';
import { fail, idSchema, organizationOf, projectOf, textSchema } from './scope';

const TYPE = 'application/vnd.git-lfs+json';
const oidSchema = z.string().regex(/^[\da-f]{64}$/, 'expected a SHA-256');
const objectSchema = z.object({ oid: oidSchema, size: z.int().min(0) });
const batchSchema = z.object({ operation: z.enum(['download', 'upload']), objects: z.array(objectSchema) });

/** Git LFS. Objects are rows here, so they move with the organization, and locks are shared by its users. */
export function lfsRoutes(pool: Pool, guard: Guard): Router {
  /** Runs a statement whose $1 is the project. */
  async function query(
    request: Request,
    sql: string,
    ...values: unknown[]
  ): Promise<Record<string, unknown>[]> {
    return (await pool.query<Record<string, unknown>>(sql, [await projectOf(pool, request), ...values])).rows;
  }
  const locksOf = (request: Request): Promise<object[]> =>
    query(request, 'select id, path, locked_at from lfs_locks where project_id = $1 order by id');

  const routes = Router({ mergeParams: true });
  routes.use(json({ type: TYPE }), guard.requests(organizationOf, lfsSurface), (_request, response, next) => {
    response.type(TYPE);
    next();
  });

  routes.post('/objects/batch', async (request, response) => {
    const { operation, objects } = batchSchema.parse(request.body);
    const stored = await query(
      request,
      'select oid from lfs_objects where project_id = $1 and oid = any($2)',
      objects.map(({ oid }) => oid),
    );
    const base = `${request.protocol}://${request.host}${request.baseUrl}/objects`;
    const answers = objects.map(({ oid, size }) => {
      const transfer = { href: `${base}/${oid}` };
      if (operation === 'upload')
        return { oid, size, actions: { upload: transfer, verify: { href: `${base}/verify` } } };
      if (stored.some((row) => row.oid === oid)) return { oid, size, actions: { download: transfer } };
      return { oid, size, error: { code: 404, message: 'Not found.' } };
    });
    response.json({ objects: answers });
  });

  routes.put('/objects/:oid', raw({ type: () => true, limit: '10mb' }), async (request, response) => {
    const content = (request.body as Buffer | undefined) ?? Buffer.alloc(0);
    const oid = createHash('sha256').update(content).digest('hex');
    if (oid !== request.params.oid) fail(422, 'The content does not match its oid.');
    await query(request, 'insert into lfs_objects values ($1, $2, $3) on conflict do nothing', oid, content);
    response.json({});
  });

  routes.get('/objects/:oid', async (request, response) => {
    const [object] = await query(
      request,
      'select content from lfs_objects where project_id = $1 and oid = $2',
      oidSchema.parse(request.params.oid),
    );
    response.type('bin').send(object?.content ?? fail(404, 'Not found.'));
  });

  routes.post('/objects/verify', async (request, response) => {
    const { oid, size } = objectSchema.parse(request.body);
    const [found] = await query(
      request,
      'select from lfs_objects where project_id = $1 and oid = $2 and length(content) = $3::bigint',
      oid,
      size,
    );
    response.json(found ?? fail(404, 'Not found.'));
  });

  routes.get('/locks', async (request, response) => response.json({ locks: await locksOf(request) }));
  routes.post('/locks/verify', async (request, response) =>
    response.json({ ours: await locksOf(request), theirs: [] }),
  );

  routes.post('/locks', async (request, response) => {
    const [lock] = await query(
      request,
      'insert into lfs_locks (project_id, path) values ($1, $2) on conflict do nothing returning id, path, locked_at',
      z.object({ path: textSchema.max(500) }).parse(request.body).path,
    );
    response.status(201).json({ lock: lock ?? fail(409, 'Locked already.') });
  });

  routes.post('/locks/:lockId/unlock', async (request, response) => {
    const [lock] = await query(
      request,
      'delete from lfs_locks where project_id = $1 and id = $2 returning id, path, locked_at',
      idSchema.parse(request.params.lockId),
    );
    response.json({ lock: lock ?? fail(404, 'Not found.') });
  });

  return Router({ mergeParams: true }).use('/projects/:projectId.git/info/lfs', routes);
}
