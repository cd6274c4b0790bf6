import { randomUUID } from 'node:crypto';
import { issueId, readSequences } from '../db/cell/sequences';
import { hasRows, highestTenantId, spellId } from '../db/cell/tenants';
import { hasEverExisted, highestIdEver } from '../db/control/audit';
import type { Reader } from '../db/postgres';
import { Refusal } from '../domain/errors';
import { rootKey, INTEGERS, type TenantTable } from '../domain/schema';
import { loadSchema } from './checks';
import type { Cell, Platform } from './platform';

// A sequence this far behind its table has been reset, and stepping on would hold up every other creation.
const MOST_SKIPPED = 1000;

/** An id that no tenant has or ever had. A new organization's fence would seal any tenant that shared it. */
export async function freeId(
  platform: Platform,
  control: Reader,
  cell: Cell,
  wanted?: string,
): Promise<string> {
  const root = (await loadSchema(platform, cell)).tables[0]!;
  const isTaken = async (id: string): Promise<boolean> =>
    (await hasEverExisted(control, id)) ||
    (await Promise.all(platform.cells.map(({ db }) => hasRows(db, root, id)))).includes(true);

  if (wanted !== undefined) {
    const id = await fitted(cell, root, wanted);
    if (!(await isTaken(id))) return id;
    throw new Refusal('organization_conflict', `The id ${id} belongs to another tenant, or once did.`);
  }
  const next = await idSource(platform, control, cell, root);
  for (let skipped = 0; skipped < MOST_SKIPPED; skipped++) {
    const id = await fitted(cell, root, await next());
    if (!(await isTaken(id))) return id;
  }
  throw new Refusal(
    'not_installed',
    `The sequence of ${root.sql} in cell ${cell.name} gives ids that are in use; run cellwright install.`,
  );
}

async function idSource(
  platform: Platform,
  control: Reader,
  cell: Cell,
  root: TenantTable,
): Promise<() => string | Promise<string>> {
  const key = rootKey(root);
  const sequence = (await readSequences(cell.db, [root])).find(({ columns }) =>
    columns.some(({ column }) => column === key.sql),
  );
  if (sequence) return () => issueId(cell.db, sequence);
  if (!INTEGERS.includes(key.baseType)) return randomUUID;

  const known = await Promise.all([
    highestIdEver(control),
    ...platform.cells.map(({ db }) => highestTenantId(db, root)),
  ]);
  let last = known.reduce((highest, id) => (id > highest ? id : highest));
  return () => String(++last);
}

/** Fences compare ids as text, so `007` must not pass for a key that would store `7`. */
async function fitted(cell: Cell, root: TenantTable, id: string): Promise<string> {
  const { sql, type, baseType } = rootKey(root);
  const spelled = baseType === 'uuid' ? id.toLowerCase() : id;
  if ((await spellId(cell.db, root, spelled)) === spelled) return spelled;
  throw new Refusal(
    'invalid_request',
    `${sql} of ${root.sql} is ${type}, and cannot hold ${id} as written; name another id.`,
  );
}
