import type { Placement } from '../../domain/fence';
import { stateNamed } from '../../domain/states';
import type { Reader, Session } from '../postgres';

export async function registerCell(
  control: Reader,
  name: string,
  address: string | undefined,
): Promise<void> {
  await control.rows(
    'insert into control.cells values ($1, $2) on conflict (name) do update set address = $2',
    [name, address],
  );
}

/** Of these organizations, those whose home is another cell. */
export function homedElsewhere(
  control: Reader,
  ids: string[],
  cell: string,
): Promise<{ id: string; cell: string }[]> {
  return control.rows(
    'select organization_id as id, cell from control.routes where organization_id = any ($1) and cell <> $2',
    [ids, cell],
  );
}

/** False unless the route is still the one that the move started from. */
export async function flipRoute(
  tx: Session,
  move: { organizationId: string; source: string; destination: string; epoch: number },
): Promise<boolean> {
  const flipped = await tx.run(
    'update control.routes set cell = $3, epoch = $4 where organization_id = $1 and cell = $2 and epoch < $4',
    [move.organizationId, move.source, move.destination, move.epoch],
  );
  return flipped === 1;
}

/** One statement, so that the facts are those of the revision that comes with them. Without `cell`, of its home. */
export async function readPlacement(
  control: Reader,
  organizationId: string,
  cell?: string,
): Promise<Placement | undefined> {
  const [row] = await control.rows<Omit<Placement, 'state'> & { state: number }>(
    `select o.id as "organizationId", o.revision::float8, o.state, o.closing, r.cell as home,
       array(select reason from control.holds where organization_id = o.id order by 1) as reasons,
       (select json_build_object('epoch', epoch, 'from', source, 'to', destination,
            'undecided', outcome is null, 'sealed', stage in ('sealed', 'synced'))
          from control.operations
          where organization_id = o.id and kind = 'move' and stage <> 'begun' and coalesce($2, r.cell) in (source, destination)
          order by epoch desc limit 1) as "lastMove"
     from control.organizations o join control.routes r on r.organization_id = o.id where o.id = $1`,
    [organizationId, cell],
  );
  return row && { ...row, state: stateNamed(row.state) };
}
