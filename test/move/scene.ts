// What the tests of moves share: organizations to spend, ways to hold a move at a known point, and checks.
import { Queue, Worker } from 'bullmq';
import { useDeployment, type Blueprint, type CellName } from '../support/deployment';
import { addOrganization, countOrphans, forge, rowsOf, tryWrite } from '../support/forge';
import { servers, until } from '../support/servers';

export const PAST_THE_FENCE = 'set session_replication_role = replica; set cellwright.mover = on;';
export const WEEK_MS = 7 * 24 * 3600 * 1000;
const ISSUES = 30;

/** A deployment with organizations in eu-1 to take one by one, and a neighbour in each cell. */
export function useScene(organizations: number, blueprint: Partial<Blueprint> = {}) {
  const open: { close(): Promise<void> }[] = [];
  afterAll(() => Promise.all(open.map((it) => it.close())));
  const deployment = useDeployment({ ...forge, ...blueprint });
  const unused: string[] = [];
  const neighbours = { 'eu-1': '', 'eu-2': '' };
  const neighbourRows = () =>
    Promise.all([
      rowsOf(deployment, 'eu-1', neighbours['eu-1']),
      rowsOf(deployment, 'eu-2', neighbours['eu-2']),
    ]);
  let seeded: string[][];

  beforeAll(async () => {
    while (unused.length <= organizations)
      unused.push(await addOrganization(deployment, { issues: ISSUES, adopt: false }));
    [neighbours['eu-2']] = await Promise.all([
      addOrganization(deployment, { cell: 'eu-2' }),
      deployment.ok('adopt', '--cell', 'eu-1', ...unused),
    ]);
    neighbours['eu-1'] = unused.pop()!;
    seeded = await neighbourRows();
  });

  async function begin(cell: CellName | 'control', sql: string) {
    const client = await deployment.connect(cell);
    await client.query(`begin; ${sql}`);
    const { pid } = (await client.query('select pg_backend_pid() as pid')).rows[0];
    const blocked = `select from pg_stat_activity where ${pid} = any (pg_blocking_pids(pid))`;
    return {
      client,
      pid: String(pid),
      untilBlocking: () => until(async () => (await deployment.sql(cell, blocked)).length),
      release: () => client.query('rollback'),
    };
  }

  async function leftovers(cell: CellName, id: string) {
    const rows = await deployment.sql(
      cell,
      `select 'log' as what from cellwright.changes where organization_id = $1
       union select 'range' from cellwright.copy_ranges where organization_id = $1
       union select gate from cellwright.gates where organization_id = $1`,
      [id],
    );
    return rows.map(({ what }) => what);
  }

  const bullmq = (cell: CellName) => ({
    connection: { url: servers.valkey[cell] },
    prefix: deployment.prefix,
  });

  function queueOf(cell: CellName, id: string) {
    const queue = new Queue(`mail-${id}`, bullmq(cell));
    open.push(queue);
    return queue;
  }

  return {
    deployment,
    neighbours,
    begin,
    queueOf,
    take: () => unused.shift()!,
    rows: (cell: CellName, id: string) => rowsOf(deployment, cell, id),
    organization: (id: string) => deployment.get(`/v1/organizations/${id}`),
    decide: (move, decision: string) => deployment.post(`/v1/moves/${move.id}/${decision}`),

    async awaitingApproval(id: string, options = {}) {
      return deployment.reach(await deployment.startMove(id, options), 'awaiting_approval');
    },

    enqueue: (id: string, options = {}) =>
      queueOf('eu-1', id).add('send', { meta: { organizationId: id } }, options),

    work(id: string, processor) {
      open.push(new Worker(`mail-${id}`, processor, bullmq('eu-1')));
    },

    openWrite: (id: string) =>
      begin('eu-1', `insert into projects (organization_id, name) values (${id}, 'held open')`),

    /** Stops the copy at the organization's last note, by an uncommitted row with the same key. */
    async holdCopy(id: string) {
      const [last] = await deployment.sql(
        'eu-1',
        'select max(n.id) as id from notes n join issues i on i.id = issue_id where organization_id = $1',
        [id],
      );
      return begin('eu-2', `${PAST_THE_FENCE} insert into notes values (${last!.id}, 0, '')`);
    },

    async expectMoved(move) {
      const id = move.organizationId;
      expect(await deployment.ended(move)).toMatchObject({ status: 'done', error: null });
      expect(await deployment.get(`/v1/organizations/${id}`)).toMatchObject({ cell: 'eu-2' });
      expect(await rowsOf(deployment, 'eu-2', id)).toEqual(await rowsOf(deployment, 'eu-1', id));
      expect(await tryWrite(deployment, 'eu-1', id)).toBe('CW001');
      expect(await neighbourRows()).toEqual(seeded);
    },

    /** The organization is at home with these rows and writable, and nothing of a move is left. */
    async expectUnmoved(id: string, rows: string[], onDestination: string[] = []) {
      expect(await deployment.get(`/v1/organizations/${id}`)).toMatchObject({
        cell: 'eu-1',
        state: 'active',
        holds: [],
      });
      expect(await rowsOf(deployment, 'eu-1', id)).toEqual(rows);
      expect(await rowsOf(deployment, 'eu-2', id)).toEqual(onDestination);
      expect(await countOrphans(deployment, 'eu-2')).toBe(0);
      expect(await neighbourRows()).toEqual(seeded);
      expect(await tryWrite(deployment, 'eu-1', id)).toBe('written');
      expect(await leftovers('eu-1', id)).toEqual([]);
      // The destination stays sealed against a stray write for an organization that does not live there.
      expect((await leftovers('eu-2', id)).filter((what) => what !== 'sealed')).toEqual([]);
    },
  };
}

export const blockedBy = (kind: string) => (move) => move.blockers.some((blocker) => blocker.kind === kind);
