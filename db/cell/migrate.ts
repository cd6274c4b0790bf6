import { join } from 'node:path';
import { migrate, vintageOf, type Vintage } from '../migrate';
import { hasCode, one, SQLSTATE, type Database } from '../postgres';

const FOLDER = join(__dirname, 'migrations');

export function cellVintage(cell: Database): Promise<Vintage> {
  return vintageOf(cell, 'cellwright', FOLDER);
}

export async function migrateCell(cell: Database): Promise<void> {
  await migrate(cell, 'cellwright', FOLDER);
}

/** The name that this database was installed under, or null if it was not. */
export async function installedName(cell: Database): Promise<string | null> {
  try {
    return (await one<{ name: string | null }>(cell, 'select name from cellwright.cell')).name;
  } catch (error) {
    if (hasCode(error, SQLSTATE.undefinedTable)) return null;
    throw error;
  }
}

/** Names the database unless it has a name, and returns the name it has now. */
export async function nameCell(cell: Database, name: string): Promise<string> {
  const query = 'update cellwright.cell set name = coalesce(name, $1) returning name';
  return (await one<{ name: string }>(cell, query, [name])).name;
}
