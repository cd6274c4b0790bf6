import { execFileSync } from 'node:child_process';
import { availableParallelism, cpus, totalmem, type } from 'node:os';
import { findPrograms } from '../cli/stack/programs';
import type { Comparison } from './measure';

export interface Row {
  what: string;
  ours: string;
  beside?: string;
  ratio?: string;
  target?: string;
  met?: boolean;
}

type Verdict = Pick<Row, 'ratio' | 'target' | 'met'>;

export const HEADER = '| What | Cellwright | Beside | Ratio | Target | Met |\n| - | - | - | - | - | - |';

export function format({ what, ours, beside = '', ratio = '', target = '', met }: Row): string {
  return `| ${[what, ours, beside, ratio, target, met === undefined ? '' : met ? 'yes' : '**no**'].join(' | ')} |`;
}

export function duration(ms: number): string {
  return ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(2)} s`;
}

function faster(ours: number, theirs: number, times?: number): Verdict {
  const ratio = `${(theirs / ours).toFixed(2)}× as fast`;
  return times ? { ratio, target: `≥ ${times}×`, met: theirs / ours >= times } : { ratio };
}

export function against(what: string, ours: number, rival: string, theirs: number, times?: number): Row {
  return {
    what,
    ours: duration(ours),
    beside: `${rival}: ${duration(theirs)}`,
    ...faster(ours, theirs, times),
  };
}

export function within(ours: number, usual: number, times?: number): Verdict {
  const ratio = `${(ours / usual).toFixed(2)}× as long`;
  return times ? { ratio, target: `≤ ${times}×`, met: ours / usual <= times } : { ratio };
}

export function under(what: string, ms: number, limitMs: number): Row {
  return { what, ours: duration(ms), target: `< ${duration(limitMs)}`, met: ms < limitMs };
}

export function throughput(
  what: string,
  rival: string,
  { ours, theirs, ratio }: Comparison,
  percent: number,
): Row {
  const share = 100 * ratio;
  return {
    what,
    ours: `${Math.round(ours)}/s`,
    beside: `${rival}: ${Math.round(theirs)}/s`,
    ratio: `${share.toFixed(1)}%`,
    target: `≥ ${percent}%`,
    met: share >= percent,
  };
}

export async function describeMachine(): Promise<string> {
  const versions = Object.values(await findPrograms()).map((program) =>
    execFileSync(program, ['--version'], { encoding: 'utf8' })
      .replace(/ sha=.*/, '')
      .trim(),
  );
  const hardware = `${availableParallelism()} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GB`;
  return [hardware, type(), `Node ${process.version}`, ...versions].join('; ');
}
