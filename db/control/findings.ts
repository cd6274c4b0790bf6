// What an erasure or an isolation has found out, kept on its operation.
import type { Receipt, Tally } from '../../domain/erasure';
import type { IsolationPlan } from '../../domain/isolation';
import type { Reader } from '../postgres';

export interface ErasureFindings {
  /** Removed so far. */
  jobs?: number;
  /** Of a dry run. */
  plan?: Tally;
  obstacles?: string[];
  receipt?: Receipt;
}

export interface IsolationFindings {
  plan?: IsolationPlan;
  obstacles?: string[];
}

export async function saveFindings(
  control: Reader,
  operationId: string,
  findings: ErasureFindings | IsolationFindings,
): Promise<void> {
  await control.rows('update control.operations set findings = findings || $2 where id = $1', [
    operationId,
    findings,
  ]);
}

export async function addErasedJobs(control: Reader, operationId: string, jobs: number): Promise<void> {
  await control.rows(
    `update control.operations
     set findings = findings || jsonb_build_object('jobs', coalesce((findings -> 'jobs')::bigint, 0) + $2) where id = $1`,
    [operationId, jobs],
  );
}
