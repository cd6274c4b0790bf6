import { v7 as uuidv7 } from 'uuid';
import { z } from 'zod';
import { markDeleted, restore, setBilling, setCondition } from '../../../db/cell/registry/namespaces';
import {
  claimByAnchor,
  claimById,
  lockAnchor,
  replaceSlug,
  reserveSlug,
  setBlocked,
} from '../../../db/control/registry/claims';
import { getOrganization } from '../../../db/control/organizations';
import { Refusal } from '../../../domain/errors';
import { organizationIdSchema } from '../../../domain/organization';
import { BRIEFLY_READ_ONLY } from '../../../domain/refusal';
import {
  anchorSchema,
  billingSchema,
  namespaceSchema,
  opaqueSchema,
  organizationOf,
  slugSchema,
  type Draft,
  type NamespaceRef,
} from '../../../domain/registry/namespace';
import { requireInstalled } from '../../../services/checks';
import { auditNamespace } from '../../../services/registry';
import { route, type Context, type Route } from '../../route';
import { changeWritable, requireWritable, WriteRefused } from '../../writable';
import { changeNamespace } from './change';
import { asSeenBy, claimFor, lookUp, NAMESPACE, params, showNamespace } from './lookup';

const refOf = ({ id, organizationId }: NamespaceRef): NamespaceRef => ({ id, organizationId });

/** Returns the id of the anchor's namespace, once it exists. */
async function provision(
  context: Context,
  organizationId: string,
  slug: string,
  draft: Draft,
): Promise<string> {
  const { platform, workflows, actor } = context;
  const { control } = platform;
  const existing = await claimByAnchor(control, draft);
  if (existing?.organizationId === organizationId && !existing.draft) return existing.id;

  await requireInstalled(platform.cell((await getOrganization(control, organizationId)).cell));
  const id = await changeWritable(control, organizationId, async (tx) => {
    await lockAnchor(tx, draft);
    const earlier = await claimByAnchor(tx, draft);
    if (earlier && earlier.organizationId !== organizationId)
      throw new Refusal('namespace_conflict', 'This anchor has a namespace in another organization.');
    const ref = { id: earlier?.id ?? uuidv7(), organizationId };
    if (!earlier) await reserveSlug(tx, ref, slug, draft);
    // Before the commit, so that no reservation is left unwatched.
    await workflows.startRegistry('provisionNamespace', [ref, actor], ref.id);
    return ref.id;
  });
  await workflows.awaitRegistry(id);
  if (await claimById(control, id)) return id;
  // The organization stopped taking writes in between, and the slug is free again.
  requireWritable(await getOrganization(control, organizationId));
  throw new WriteRefused(BRIEFLY_READ_ONLY);
}

function conditionRoutes(
  name: string,
  condition: 'blocked' | 'disabled' | 'suspended',
  why: string,
): Route[] {
  return [true, false].map((isSet) =>
    route({
      method: isSet ? 'put' : 'delete',
      path: `${NAMESPACE}/${name}`,
      summary: isSet ? `Mark a namespace as ${condition}, ${why}` : `Stop a namespace being ${condition}`,
      access: condition === 'disabled' ? 'user' : 'admin',
      params,
      answer: namespaceSchema,
      handle: ({ params: { uuid } }, context) =>
        changeNamespace(context, uuid, async ({ tx, namespace, write }) => {
          const changed = await (condition === 'blocked'
            ? setBlocked(tx, uuid, isSet)
            : write((cell) => setCondition(cell, uuid, condition, isSet)));
          if (changed)
            await auditNamespace(tx, namespace, `${name}_${isSet ? 'set' : 'lifted'}`, context.actor);
        }),
    }),
  );
}

export const namespaceRoutes = [
  route({
    method: 'post',
    path: '/v1/registry/namespaces',
    summary: 'Create the namespace of an anchor, or return the one it has',
    body: z.strictObject({
      slug: slugSchema,
      ...anchorSchema.shape,
      ...billingSchema.shape,
      organizationId: organizationIdSchema.optional(),
    }),
    answer: namespaceSchema,
    handle: async ({ body: { slug, organizationId, ...draft } }, context) =>
      showNamespace(
        context.platform,
        await provision(context, organizationOf(draft, organizationId), slug, draft),
      ),
  }),

  route({
    method: 'get',
    path: NAMESPACE,
    summary: "Show a namespace, to its organization's members or an admin",
    access: 'user',
    params,
    answer: namespaceSchema,
    handle: async ({ params: { uuid } }, context) =>
      asSeenBy(context, (await lookUp(context.platform, await claimFor(context, uuid, 'member'))).namespace),
  }),

  ...conditionRoutes('block', 'blocked', 'for security'),
  ...conditionRoutes('disable', 'disabled', 'as an owner or an admin'),
  ...conditionRoutes('suspension', 'suspended', 'for billing'),

  route({
    method: 'post',
    path: `${NAMESPACE}/soft-delete`,
    summary: 'Stop serving a namespace and purge it later, as an owner or an admin',
    access: 'user',
    params,
    answer: namespaceSchema,
    handle: ({ params: { uuid } }, context) =>
      changeNamespace(context, uuid, async ({ tx, namespace, write }) => {
        const { platform, workflows, actor } = context;
        await workflows.startRegistry('purgeNamespace', [refOf(namespace)]);
        if (await write((cell) => markDeleted(cell, uuid, platform.config.registry.purgeAfter)))
          await auditNamespace(tx, namespace, 'deleted', actor);
      }),
  }),

  route({
    method: 'post',
    path: `${NAMESPACE}/restore`,
    summary: 'Serve a deleted namespace again, as an owner or an admin',
    access: 'user',
    params,
    answer: namespaceSchema,
    handle: ({ params: { uuid } }, context) =>
      changeNamespace(context, uuid, async ({ tx, namespace, write }) => {
        if (!namespace.deletedAt) return;
        if (!(await write((cell) => restore(cell, uuid))))
          throw new Refusal('namespace_conflict', `It could be restored only until ${namespace.purgeAt}.`);
        await auditNamespace(tx, namespace, 'restored', context.actor);
      }),
  }),

  route({
    method: 'put',
    path: `${NAMESPACE}/billing`,
    summary: 'Change the billing anchor of a namespace',
    params,
    body: billingSchema,
    answer: namespaceSchema,
    handle: ({ params: { uuid }, body }, context) =>
      changeNamespace(context, uuid, async ({ tx, namespace, write }) => {
        if (await write((cell) => setBilling(cell, uuid, body)))
          await auditNamespace(tx, namespace, 'billing_changed', context.actor, { details: body });
      }),
  }),

  route({
    method: 'put',
    path: `${NAMESPACE}/slug`,
    summary: 'Change a slug in a legal emergency, and retire the old one',
    params,
    body: z.strictObject({ slug: slugSchema, reason: opaqueSchema }),
    answer: namespaceSchema,
    handle: ({ params: { uuid }, body: { slug, reason } }, context) =>
      changeNamespace(context, uuid, async ({ tx, namespace }) => {
        if (slug === namespace.slug) return;
        await replaceSlug(tx, uuid, slug);
        await auditNamespace(tx, namespace, 'slug_changed', context.actor, {
          reason,
          details: { from: namespace.slug, to: slug },
        });
        await context.workflows.startRegistry('changeSlug', [refOf(namespace)]);
      }),
  }),
];
