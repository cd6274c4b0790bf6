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
  const failures = Object.entries(counts).flatMap(([what, count]) => (count ? [`${what}: ${count}`] : []));
  if (report.writesAfterMove === 0) failures.push('the destination took no write after the move');
  return failures;
}

export function formatReport(report: Report): string {
  const { writes, jobs, neighbours } = report;
  const n = (count: number): string => count.toLocaleString('en-US');
  const failures = failuresOf(report);
  return `
Rows moved          ${n(report.rowsMoved)} in ${(report.moveMs / 1000).toFixed(1)} s
Write pause         ${n(report.pauseMs)} ms, the longest gap between acknowledged writes
Writes              ${n(writes.acknowledged)} acknowledged, ${n(writes.found)} found on the destination
Jobs                ${n(jobs.accepted)} accepted, ${n(jobs.run)} run, ${n(jobs.canceled)} canceled by the freeze
Failed requests     ${n(report.errors)}, through the router and with no retries by clients
Neighbours' writes  ${n(neighbours.writes.acknowledged)} acknowledged, ${n(neighbours.writes.found)} found
Neighbours' jobs    ${n(neighbours.jobs.accepted)} accepted, ${n(neighbours.jobs.run)} run
Neighbours' errors  ${n(neighbours.errors)}

${failures.map((failure) => `FAILED: ${failure}`).join('\n') || 'Nothing was lost, and no request failed.'}`;
}
