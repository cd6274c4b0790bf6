import { type Dispatcher, Pool } from 'undici';
import { startApplication } from '../applications';
import { extend, MOVER } from '../data';
import type { Lab } from '../lab';
import { interleave, timed } from '../measure';
import { launch } from '../product';
import { type Row, throughput } from '../report';

const CONNECTIONS = 16;
const BURST_MS = 400;
const PAIRS_PER_RUN = 4;
const ORGANIZATIONS = 1000;

/** Returns a function that measures the requests a second of one short burst. */
function bursts(
  lab: Lab,
  origin: string,
  next: (turn: number) => Dispatcher.RequestOptions,
): () => Promise<number> {
  const pool = new Pool(origin, { connections: CONNECTIONS });
  lab.defer(() => pool.close());
  return async () => {
    const deadline = performance.now() + BURST_MS;
    let sent = 0;
    async function client(): Promise<void> {
      while (performance.now() < deadline) {
        const { statusCode, body } = await pool.request(next(sent++));
        const answer = await body.text();
        if (statusCode !== 200) throw new Error(`${origin} answered ${statusCode}: ${answer}`);
      }
    }
    const ms = await timed(() => Promise.all(Array.from({ length: CONNECTIONS }, client)));
    return (sent * 1000) / ms;
  };
}

export async function requests(lab: Lab): Promise<Row[]> {
  const cells = await lab.cells(lab.data(0.01));
  await extend(cells['eu-1'], { organizations: ORGANIZATIONS });
  const { apiUrl, token } = await launch(lab, cells);
  const application = await startApplication(lab, cells, 'eu-1', { guarded: true });
  const pairs = PAIRS_PER_RUN * lab.settings.runs;

  const post = (route: string): (() => Promise<number>) =>
    bursts(lab, application, () => ({ method: 'POST', path: `/${route}/${MOVER}` }));
  const get = (origin: string, path: string): (() => Promise<number>) =>
    bursts(lab, origin, (turn) => ({
      method: 'GET',
      path: `${path}${1 + (turn % ORGANIZATIONS)}`,
      headers: { authorization: `Bearer ${token}` },
    }));
  const guarded = await interleave(pairs, post('guarded'), post('bare'));
  const classify = await interleave(
    pairs,
    get(apiUrl, '/v1/topology/classify?type=organization&value='),
    get(application, '/lookup?id='),
  );
  return [
    throughput('Guarded request', 'Bare Express route', guarded, 95),
    throughput('Topology classify', 'One-query Express route', classify, 90),
  ];
}
