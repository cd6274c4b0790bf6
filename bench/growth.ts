// For the cases that time something at a usual size and at ten times it.
import { Client } from 'undici';
import type { Lab } from './lab';
import { repeat, timed } from './measure';
import type { Product } from './product';
import { duration, type Row, within } from './report';

const WARM_UP = 500;
const CALLS = 1500;

/** Returns a function that times a GET or, given a body, a POST. */
export function caller(
  lab: Lab,
  { apiUrl, token }: Product,
): (path: string, body?: object) => Promise<number> {
  const client = new Client(apiUrl);
  lab.defer(() => client.close());
  return (path, question) =>
    timed(async () => {
      const { statusCode, body } = await client.request({
        method: question ? 'POST' : 'GET',
        path,
        headers: { authorization: `Bearer ${token}` },
        body: JSON.stringify(question),
      });
      const answer = await body.text();
      if (statusCode !== 200) throw new Error(`${path} answered ${answer}`);
    });
}

export async function latencies(lab: Lab, call: (turn: number) => Promise<number>): Promise<number[]> {
  const warmUp = lab.scaled(WARM_UP);
  return (await repeat(warmUp + lab.scaled(CALLS), call)).slice(warmUp);
}

/** Sets each time that `measure` names at the usual size beside the same at ten times it. */
export async function growth(
  lab: Lab,
  measure: (times: number) => Promise<[string, number][]>,
): Promise<Row[]> {
  const usual = await lab.scope(() => measure(1));
  const tenfold = await lab.scope(() => measure(10));
  return usual.map(([what, ms], n) => ({
    what,
    ours: duration(ms),
    beside: `At ten times the size: ${duration(tenfold[n]![1])}`,
    ...within(tenfold[n]![1], ms, 10),
  }));
}
