import { one, type Reader } from '../postgres';

export async function writePosition(cell: Reader): Promise<string> {
  return (await one<{ lsn: string }>(cell, 'select pg_current_wal_flush_lsn() as lsn')).lsn;
}

export async function hasReplayed(replica: Reader, position: string): Promise<boolean> {
  const query = 'select (pg_last_wal_replay_lsn() >= $1) is true as replayed';
  return (await one<{ replayed: boolean }>(replica, query, [position])).replayed;
}
