/** The part of pino, bunyan and `console` that the guard uses. */
export interface Logger {
  warn(fields: object, message: string): void;
}

/** What names a job in the log. Work outside BullMQ needs only a name. */
export interface JobIdentity {
  name: string;
  id?: string;
  queueName?: string;
}

export function jobFields(job: JobIdentity, organizationId: string | null): object {
  return { organization_id: organizationId, worker: job.name, jid: job.id, queue: job.queueName };
}
