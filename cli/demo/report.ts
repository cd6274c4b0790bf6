import { count } from '../output';
import type { Tally } from './tally';

export interface Report extends Tally {
  rowsMoved: number;
  moveMs: number;
  /** The longest gap between the moving organization's acknowledged writes. */
  pauseMs: number;
  /** Of the acknowledged writes, those that came after the move had ended. */
  writesAfterMove: number;
  /** Failed requests. No client tries twice. */
  errors: number;
  neighbours: Tally & { errors: number };
}

/** The promises that the run broke. */
export function failuresOf(report: Report): string[] {
  const { writes, jobs, neighbours } = report;
  const counts = {
    'acknowledged writes missing from the destination': writes.acknowledged - writes.found,
    'accepted jobs that never ran': jobs.accepted - jobs.run - jobs.canceled,
    'failed requests of the moving organization': report.errors,
    "neighbours' writes missing": neighbours.writes.acknowledged - neighbours.writes.found,
    // No neighbour is frozen, so a canceled job of theirs is a lost one.
    "neighbours' jobs that never ran": neighbours.jobs.accepted - neighbours.jobs.run,
    "neighbours' errors": neighbours.errors,
  };
  const failures = Object.entries(counts).flatMap(([what, amount]) => (amount ? [`${what}: ${amount}`] : []));
  if (report.writesAfterMove === 0) failures.push('the destination took no write after the move');
  return failures;
}

export function formatReport(report: Report): string {
  const { writes, jobs, neighbours } = report;
  const failures = failuresOf(report);
  return `
Rows moved          ${count(report.rowsMoved)} in ${(report.moveMs / 1000).toFixed(1)} s
Write pause         ${count(report.pauseMs)} ms, the longest gap between acknowledged writes
Writes              ${count(writes.acknowledged)} acknowledged, ${count(writes.found)} found on the destination
Jobs                ${count(jobs.accepted)} accepted, ${count(jobs.run)} run, ${count(jobs.canceled)} canceled by the freeze
Failed requests     ${count(report.errors)}, through the router and with no retries by clients
Neighbours' writes  ${count(neighbours.writes.acknowledged)} acknowledged, ${count(neighbours.writes.found)} found
Neighbours' jobs    ${count(neighbours.jobs.accepted)} accepted, ${count(neighbours.jobs.run)} run
Neighbours' errors  ${count(neighbours.errors)}

${failures.map((failure) => `FAILED: ${failure}`).join('\n') || 'Nothing was lost, and no request failed.'}`;
}
