import type { User } from '../../../domain/people/user';
import { isoTime, one, type Reader, type Session } from '../../postgres';

const FIELDS = `id::float8, username, email, email_verified as "emailVerified", admin, kind, state, alias,
  home_organization_id as "homeOrganizationId", ${isoTime('created_at')} as "createdAt"`;

export async function findUser(control: Reader, id: number): Promise<User | undefined> {
  return (await control.rows<User>(`select ${FIELDS} from control.users where id = $1`, [id]))[0];
}

export function listBots(control: Reader, home: string, limit: number, cursor = '0'): Promise<User[]> {
  return control.rows(
    `select ${FIELDS} from control.users u where home_organization_id = $1 and kind <> 'human' and id > $2
     order by u.id limit $3`,
    [home, cursor, limit],
  );
}

export type UserDraft = Omit<User, 'id' | 'state' | 'createdAt'>;

export function insertUser(tx: Session, draft: UserDraft): Promise<User> {
  const { username, email, emailVerified, admin, kind, alias, homeOrganizationId } = draft;
  return one(
    tx,
    `insert into control.users (username, email, email_verified, admin, kind, alias, home_organization_id)
     values ($1, $2, $3, $4, $5, $6, $7) returning ${FIELDS}`,
    [username, email, emailVerified, admin, kind, alias, homeOrganizationId],
  );
}

/** Waits for those who are adding the user somewhere, and makes later ones wait. */
export async function lockUser(tx: Session, userId: number): Promise<void> {
  await tx.run('select from control.users where id = $1 for no key update', [userId]);
}

export async function setUserState(tx: Session, userId: number, state: User['state']): Promise<void> {
  await tx.run('update control.users set state = $2 where id = $1', [userId, state]);
}

export async function verifyEmail(tx: Session, userId: number): Promise<void> {
  await tx.run('update control.users set email_verified = true where id = $1', [userId]);
}
