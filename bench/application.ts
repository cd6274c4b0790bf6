// The application under load, one process per cell. A write adds a note; a job marks it 50 ms later.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Job, Queue, Worker } from 'bullmq';
import express, { type RequestHandler } from 'express';
import { Redis } from 'ioredis';
import { Pool } from 'pg';
import { createGuard } from '../guard';

const { DATABASE_URL, REDIS_URL, PORT, QUEUE, GUARDED } = process.env;
const JOB_MS = 50;

const pool = new Pool({ connectionString: DATABASE_URL });
const guard = createGuard({ pool });
const guarded = guard.requests<{ id: string }>((request) => request.params.id);

type Enqueue = (organizationId: string, noteId: string) => Promise<unknown>;

function bullmq(): Enqueue {
  const connection = { url: REDIS_URL };
  async function mark({ data }: Job<{ noteId: string }>): Promise<void> {
    await sleep(JOB_MS);
    await pool.query(`update notes set body = 'marked' where id = $1`, [data.noteId]);
  }
  new Worker('notes', GUARDED ? guard.processor(mark) : mark, { connection, concurrency: 8 }).on(
    'error',
    console.error,
  );
  const queue = new Queue('notes', { connection, defaultJobOptions: { removeOnComplete: true } });
  return (organizationId, noteId) => queue.add('mark', { noteId, meta: { organizationId } });
}

function sidekiq(): Enqueue {
  const redis = new Redis(REDIS_URL!);
  return (organizationId, noteId) => {
    const job = { class: 'MarkWorker', queue: 'default', args: [noteId], retry: true, jid: randomUUID() };
    const payload = JSON.stringify({ ...job, 'meta.organization_id': organizationId });
    return redis.multi().sadd('queues', 'default').lpush('queue:default', payload).exec();
  };
}

const enqueue = QUEUE === 'sidekiq' ? sidekiq() : bullmq();
const answer: RequestHandler<{ id: string }> = (_request, response) => void response.json({ ok: true });

express()
  .post('/organizations/:id/notes', ...(GUARDED ? [guarded] : []), async (request, response) => {
    const { id } = request.params;
    // Each of the two tenants owns the issue that has its id.
    const { rows } = await pool.query<{ id: string }>(
      `insert into notes (organization_id, issue_id, body) values ($1, $1, 'written') returning id`,
      [id],
    );
    if (request.query.job) await enqueue(id, rows[0]!.id);
    response.json(rows[0]);
  })
  .post('/bare/:id', answer)
  .post('/guarded/:id', guarded, answer)
  .get('/lookup', async (request, response) => {
    const { rows } = await pool.query('select id, name from organizations where id = $1', [request.query.id]);
    response.json(rows[0]);
  })
  .get('/healthz', (_request, response) => response.sendStatus(200))
  .use(guard.errors)
  .listen(Number(PORT), '127.0.0.1');
