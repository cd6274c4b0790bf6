import { markProvisioned } from '../db/cell/fence';
import { hasRows } from '../db/cell/tenants';
import { inTurnToCreate } from '../db/control/creation';
import { confirmPath } from '../db/control/naming';
import {
  changeOrganization,
  findOrganization,
  fire,
  saveError,
  type OrganizationRecord,
} from '../db/control/organizations';
import { bindNames } from '../db/placeholders';
import { Refusal } from '../domain/errors';
import { SYSTEM } from '../domain/lifecycle';
import { loadSchema } from '../services/checks';
import { describeFailure } from '../services/failure';
import type { Platform } from '../services/platform';
import { syncFence } from './fence';
import { provisionStores } from './hooks';

// A worker that stalls halfway must not keep the next attempt waiting.
const BEGIN = `begin isolation level read committed; set local synchronous_commit = on;
  set local idle_in_transaction_session_timeout = '5s'; set local lock_timeout = '5s'`;

/** The API announces an organization before it commits it. This waits until it has, or has failed to. */
export async function awaitCreation({ control }: Platform, _organizationId: string): Promise<void> {
  await inTurnToCreate(control, async () => {});
}

/** Takes a confirmed organization to active, and leaves any other as it is. */
export async function provision(platform: Platform, organizationId: string): Promise<void> {
  const organization = await findOrganization(platform.control, organizationId);
  if (organization?.state === 'confirmed') {
    const failure = await insertRootRow(platform, organization)
      .then(() => provisionStores(platform, organization))
      .then(() => undefined, describeFailure);
    const trouble = failure && `Provisioning failed, and will be retried: ${failure.message}`;
    await changeOrganization(platform.control, organizationId, async (tx, current) => {
      if (current.state !== 'confirmed') return;
      if (trouble) return saveError(tx, organizationId, trouble);
      await confirmPath(tx, current);
      await fire(tx, current, { event: 'activate', actor: SYSTEM });
    });
    // Even a lasting error waits for its repair, since the organization has no other way to go.
    if (trouble) throw new Refusal('unavailable', trouble);
  }
  await syncFence(platform, organizationId);
}

async function insertRootRow(platform: Platform, organization: OrganizationRecord): Promise<void> {
  const statement = platform.config.provision;
  if (!statement) return;
  const { id, name, path } = organization;
  const cell = platform.cell(organization.cell);
  const root = (await loadSchema(platform, cell)).tables[0]!;
  await syncFence(platform, id); // An unconfirmed organization's fence would refuse the row.
  await cell.db.transaction(
    async (tx) => {
      if (!(await markProvisioned(tx, id))) return;
      await tx.run(...bindNames(statement, { id, name, path }));
      if (await hasRows(tx, root, id)) return;
      throw new Refusal(
        'invalid_configuration',
        `The provision statement made no row with this id in ${root.sql}.`,
      );
    },
    { begin: BEGIN },
  );
}
