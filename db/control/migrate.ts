import { join } from 'node:path';
import { migrate, vintageOf, type Vintage } from '../migrate';
import type { Database } from '../postgres';

const FOLDER = join(__dirname, 'migrations');

export function controlVintage(control: Database): Promise<Vintage> {
  return vintageOf(control, 'control', FOLDER);
}

export async function migrateControl(control: Database): Promise<void> {
  await migrate(control, 'control', FOLDER);
}
