import { join } from 'node:path';
import { migrate } from '../migrate';
import type { Database } from '../postgres';

export async function migrateControl(control: Database): Promise<void> {
  await migrate(control, 'control', join(__dirname, 'migrations'));
}
