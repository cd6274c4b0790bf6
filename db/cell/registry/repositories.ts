import type { Repository } from '../../../domain/registry/namespace';
import type { Reader, Session } from '../../postgres';

const TABLE = 'cellwright.registry_repositories';
export const REPOSITORY = `select name, format, type, visibility from ${TABLE} where namespace_id = $1`;

export function listRepositories(cell: Reader, id: string, limit: number, after = ''): Promise<Repository[]> {
  return cell.rows(`${REPOSITORY} and name > $2 order by name limit $3`, [id, after, limit]);
}

/** Creates it, or sets its visibility. False if the name is that of another format or type. */
export async function saveRepository(tx: Session, id: string, repository: Repository): Promise<boolean> {
  const { name, format, type, visibility } = repository;
  const query = `insert into ${TABLE} as r values ($1, $2, $3, $4, $5)
    on conflict (namespace_id, name) do update set visibility = $5 where r.format = $3 and r.type = $4`;
  return (await tx.run(query, [id, name, format, type, visibility])) === 1;
}

export async function deleteRepository(tx: Session, id: string, name: string): Promise<boolean> {
  return (await tx.run(`delete from ${TABLE} where namespace_id = $1 and name = $2`, [id, name])) === 1;
}
