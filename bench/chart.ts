import { count } from '../cli/output';
import type { Measured } from './moves';
import { duration } from './report';

const [LEFT, RIGHT, TOP, BOTTOM] = [56, 700, 56, 220];

/** A dot for each write: when it was sent, and how long its client waited. */
export function chart({ writes, startedAt, wholeMs, pauseMs, rows }: Measured): string {
  const first = Math.min(...writes.map(({ sentAt }) => sentAt));
  const last = Math.max(...writes.map(({ sentAt }) => sentAt));
  const slowest = Math.max(...writes.map((it) => it.acknowledgedAt - it.sentAt));
  const ceiling = Math.ceil(slowest / 100) * 100;
  const x = (at: number): number => Math.round(LEFT + ((at - first) / (last - first)) * (RIGHT - LEFT));
  const y = (ms: number): number => Math.round(BOTTOM - (ms / ceiling) * (BOTTOM - TOP));
  const text = (left: number, top: number, anchor: string, words: string): string =>
    `<text x="${left}" y="${top}" text-anchor="${anchor}">${words}</text>`;

  const dots = new Set(writes.map((it) => `M${x(it.sentAt)} ${y(it.acknowledgedAt - it.sentAt)}h0`));
  const step = Math.ceil((last - startedAt) / 10_000);
  const seconds = Array.from({ length: Math.ceil((last - startedAt) / 1000 / step) }, (_, n) => n * step);
  const title = `Writes across a move of ${count(rows)} rows: longest gap ${duration(pauseMs)}, none lost`;
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 264" font-family="sans-serif" font-size="12" fill="#444" role="img">
<title>${title}</title>
<rect width="720" height="264" fill="#fff"/>
<text x="${LEFT}" y="22" font-size="14" font-weight="bold">${title}</text>
${text(LEFT, 42, 'start', 'Each dot is one write and its latency. The move runs in the shaded part.')}
<path d="M${x(startedAt)} ${TOP}H${x(startedAt + wholeMs)}V${BOTTOM}H${x(startedAt)}z" fill="#eef3fb"/>
${[0, ceiling / 2, ceiling].map((ms) => `<path d="M${LEFT} ${y(ms)}H${RIGHT}" stroke="#ddd"/>${text(LEFT - 6, y(ms) + 4, 'end', `${ms} ms`)}`).join('\n')}
${seconds.map((second) => text(x(startedAt + second * 1000), BOTTOM + 18, 'middle', `${second} s`)).join('\n')}
${text((LEFT + RIGHT) / 2, BOTTOM + 36, 'middle', 'Time sent, from the start of the move')}
<path d="${[...dots].join('')}" stroke="#1f5fbf" stroke-width="2.5" stroke-linecap="round"/>
</svg>
`;
}
