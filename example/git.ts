import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { gitSurface, type Guard } from 'cellwright/guard';
import { type Request, type RequestHandler, type Response, Router } from 'express';
import type { Pool } from 'pg';
import { z } from 'zod';
import { inTransaction, organizationOf, projectOf } from './scope';

const serviceSchema = z.enum(['git-upload-pack', 'git-receive-pack']);

/** Git over HTTP. A project's repository is DIRECTORY/ORGANIZATION/PROJECT.git. */
export function gitRoutes(pool: Pool, guard: Guard, directory: string): Router {
  const serve: RequestHandler = async (request, response) => {
    const service = serviceSchema.parse(request.params.service ?? request.query.service);
    const projectId = await projectOf(pool, request);
    const repository = resolve(directory, organizationOf(request), `${projectId}.git`);
    if (!existsSync(repository)) {
      await guard.sideEffect(() =>
        promisify(execFile)('git', ['init', '--bare', '--initial-branch=main', repository]),
      );
    }
    const run = (): Promise<void> => runBackend(repository, service, request, response);
    if (request.params.service !== 'git-receive-pack') return run();

    // The fence cannot see files. Writing a row first, and committing it last, puts the push behind it.
    await inTransaction(pool, async (client) => {
      await client.query('update projects set pushed_at = now() where id = $1', [projectId]);
      await run();
    });
  };

  const guarded = guard.requests(organizationOf, gitSurface);
  return Router({ mergeParams: true })
    .get('/projects/:projectId.git/info/refs', guarded, serve)
    .post('/projects/:projectId.git/:service', guarded, serve);
}

async function runBackend(
  repository: string,
  service: string,
  request: Request,
  response: Response,
): Promise<void> {
  const backend = spawn('git', ['-c', 'http.receivepack=true', 'http-backend'], {
    stdio: ['pipe', 'pipe', 'inherit'],
    env: {
      PATH: process.env.PATH,
      GIT_PROJECT_ROOT: repository,
      GIT_HTTP_EXPORT_ALL: '1',
      GIT_PROTOCOL: request.get('git-protocol'),
      REQUEST_METHOD: request.method,
      PATH_INFO: request.method === 'POST' ? `/${service}` : '/info/refs',
      QUERY_STRING: `service=${service}`,
      CONTENT_TYPE: request.get('content-type'),
      HTTP_CONTENT_ENCODING: request.get('content-encoding'),
    },
  });
  // The backend may stop reading early, and then says why in its answer.
  pipeline(request, backend.stdin).catch(() => {});
  await Promise.all([
    once(backend, 'close'),
    pipeline(backend.stdout, (output) => cgiBody(output, response), response),
  ]);
}

/** Sets the headers that a CGI program prints first, and yields the rest. */
async function* cgiBody(output: AsyncIterable<Buffer>, response: Response): AsyncGenerator<Buffer> {
  let head: Buffer | undefined = Buffer.alloc(0);
  for await (const chunk of output) {
    if (!head) {
      yield chunk;
      continue;
    }
    head = Buffer.concat([head, chunk]);
    const end = head.indexOf('\r\n\r\n');
    if (end < 0) continue;
    for (const line of head.toString('latin1', 0, end).split('\r\n')) {
      const [name = '', value = ''] = line.split(': ');
      if (name === 'Status') response.status(Number.parseInt(value, 10));
      else response.setHeader(name, value);
    }
    yield head.subarray(end + 4);
    head = undefined;
  }
  if (head) throw new Error('git http-backend gave no answer.');
}
