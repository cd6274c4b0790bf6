import {
  insertNamespace,
  purgeIfDue,
  readNamespace,
  setSlug,
  writeRegistry,
} from '../db/cell/registry/namespaces';
import { isFenceError } from '../db/cell/standing';
import { awaitChanges } from '../db/control/claims';
import {
  claimById,
  confirmClaim,
  markPurged,
  releaseClaim,
  type SlugClaim,
} from '../db/control/registry/claims';
import { holding, holdingClaim } from '../db/control/registry/holding';
import type { Database, Session } from '../db/postgres';
import { SYSTEM, type Actor } from '../domain/lifecycle';
import type { NamespaceRef } from '../domain/registry/namespace';
import type { Platform } from '../services/platform';
import { auditNamespace, followAnchors } from '../services/registry';
import { runActivity } from './attempt';

/** How long until a step should be tried again; nothing once it is done. */
export type Delay = number | null | undefined;

export interface RegistryActivities {
  createNamespace(ref: NamespaceRef): Promise<void>;
  settleSlug(ref: NamespaceRef, actor: Actor): Promise<void>;
  purgeWhenDue(ref: NamespaceRef): Promise<Delay>;
  copySlug(ref: NamespaceRef): Promise<Delay>;
  settleAnchors(organizationIds: string[], actor: Actor): Promise<void>;
}

interface Held {
  tx: Session;
  claim: SlugClaim;
  cell: Database;
  /** Does nothing unless the organization takes writes, and then returns undefined. */
  write<T>(this: void, work: (tx: Session) => Promise<T>): Promise<T | undefined>;
}

// Giving up would leave a slug reserved or data unpurged for good, so even a lasting error waits for its repair.
const persist = <T>(organizationId: string, work: () => Promise<T>): Promise<T> =>
  runActivity(organizationId, work, async () => 'retry');

export function registryActivities(platform: Platform): RegistryActivities {
  const step = <T>(ref: NamespaceRef, work: (held: Held) => Promise<T>): Promise<T | undefined> =>
    persist(ref.organizationId, async () => {
      // The API starts a workflow before it commits, and holds the organization until then.
      await awaitChanges(platform.control, ref.organizationId);
      const current = (await claimById(platform.control, ref.id)) ?? ref;
      return holdingClaim(platform.control, current, (tx, claim, [organization]) => {
        const cell = platform.cell(claim.cell).db;
        const write: Held['write'] = async (change) => {
          try {
            return organization?.state === 'active' ? await writeRegistry(cell, change) : undefined;
          } catch (error) {
            if (isFenceError(error)) return undefined;
            throw error;
          }
        };
        return work({ tx, claim, cell, write });
      });
    });

  return {
    createNamespace: (ref) =>
      step(ref, async ({ claim: { slug, draft }, write }) => {
        if (draft) await write((cell) => insertNamespace(cell, ref, slug, draft));
      }),

    settleSlug: (ref, actor) =>
      step(ref, async ({ tx, claim, cell }) => {
        if (!claim.draft) return;
        if (!(await readNamespace(cell, claim.id))) return releaseClaim(tx, claim);
        await confirmClaim(tx, claim.id);
        await auditNamespace(tx, claim, 'created', actor);
      }),

    purgeWhenDue: (ref) =>
      step(ref, async ({ tx, claim, cell, write }) => {
        const row = (await readNamespace(cell, claim.id))?.row;
        if (claim.purged || !row?.purgeAt) return null;
        if (!row.purgedAt && !(await write((it) => purgeIfDue(it, claim.id))))
          return Date.parse(row.purgeAt) - Date.now();
        await markPurged(tx, claim.id);
        await auditNamespace(tx, claim, 'purged', SYSTEM);
        return null;
      }),

    copySlug: (ref) =>
      step(ref, async ({ claim, write }) =>
        (await write((cell) => setSlug(cell, claim.id, claim.slug).then(() => true))) ? null : 0,
      ),

    settleAnchors: (ids, actor) =>
      persist(ids.join(), () =>
        holding(
          platform.control,
          ids,
          async (tx, held) => void (await followAnchors(platform, tx, held, actor)),
        ),
      ),
  };
}
