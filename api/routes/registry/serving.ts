// What a registry asks while it serves its clients.
import { z } from 'zod';
import { claimBySlug } from '../../../db/control/registry/claims';
import { listUsage, recordUsage } from '../../../db/control/registry/usage';
import { Refusal } from '../../../domain/errors';
import {
  denialFor,
  denialSchema,
  levelSchema,
  scopeOf,
  scopeSchema,
  statusDenial,
} from '../../../domain/registry/access';
import {
  namespaceSchema,
  repositorySchema,
  usageEventSchema,
  usageSchema,
} from '../../../domain/registry/namespace';
import { METHODS, parseRequest } from '../../../domain/registry/urls';
import { routeSchema } from '../../../domain/topology';
import { pageOf, pageQuery, paginate } from '../../pages';
import { route } from '../../route';
import { claimFor, lookUp, NAMESPACE, params, requireClaim, showNamespace } from './lookup';
import { issueToken, readToken } from './tokens';

const slugOf = (scope: string): string => scope.split('/')[0]!;

export const servingRoutes = [
  route({
    method: 'post',
    path: '/v1/registry/resolve',
    summary: "Find what a client's request is about, and whether to serve it",
    repeatable: true,
    body: z
      .strictObject({
        url: z.string().max(4096),
        method: z.enum(METHODS),
        userId: z.int().min(1).optional(),
        token: z.string().min(1).optional(),
      })
      .refine(({ userId, token }) => !(userId && token), 'expected userId or token, not both'),
    answer: z
      .object({
        allowed: z.boolean(),
        denial: denialSchema.nullable(),
        accessLevel: levelSchema,
        route: routeSchema,
        namespace: namespaceSchema,
        repository: repositorySchema.nullable(),
        protocol: z.string(),
        package: z.string().nullable(),
        path: z.string(),
      })
      .meta({ id: 'Resolution' }),
    async handle({ body }, { platform }) {
      const target = parseRequest(body.method, body.url);
      const grant = body.token ? await readToken(platform.config.registry, body.token) : undefined;
      const userId = grant?.userId ?? body.userId;
      const claim = requireClaim(await claimBySlug(platform.control, target.slug, userId));
      const { namespace, standing, repository: named } = await lookUp(platform, claim, target.repository);

      const repository = named && named.format === target.format ? named : null;
      const isInScope = !grant || (repository && grant.scopes.includes(scopeOf(claim.slug, repository)));
      // The present role, not the token's: a removed member loses access at once.
      const level = (isInScope && claim.role) || 'no_access';
      const { status } = namespace;
      const denial = denialFor({ target, status, standing, repository, level, isAnonymous: !userId });
      const { organizationId, cell, address, epoch } = claim;
      return {
        allowed: !denial,
        denial,
        accessLevel: level,
        route: { organizationId, cell, address, epoch },
        namespace,
        repository,
        protocol: target.protocol,
        package: target.package ?? null,
        path: target.path,
      } as const;
    },
  }),

  route({
    method: 'post',
    path: '/v1/registry/tokens',
    summary: "Exchange a user's token for one that is limited to some repositories of a namespace",
    repeatable: true,
    access: 'user',
    body: z.strictObject({
      scopes: z
        .array(scopeSchema)
        .min(1)
        .max(20)
        .refine((scopes) => new Set(scopes.map(slugOf)).size <= 1, 'expected scopes of one slug'),
    }),
    answer: z.object({ token: z.string(), accessLevel: levelSchema, expiresAt: z.iso.datetime() }),
    async handle({ body: { scopes } }, { platform, actor: { userId } }) {
      if (!userId) throw new Refusal('forbidden', "The exchange takes a user's token, not the admin token.");
      const claim = requireClaim(await claimBySlug(platform.control, slugOf(scopes[0]!), userId));
      const denial = statusDenial((await lookUp(platform, claim)).namespace.status, 'read');
      if (denial)
        throw new Refusal(denial.status === 404 ? 'namespace_not_found' : 'forbidden', denial.message);
      const accessLevel = claim.role ?? 'no_access';
      return {
        ...(await issueToken(platform.config.registry, { userId, scopes }, accessLevel)),
        accessLevel,
      } as const;
    },
  }),

  route({
    method: 'post',
    path: `${NAMESPACE}/usage`,
    summary: 'Record usage, stamped with the present billing anchor',
    repeatable: true,
    params,
    body: usageSchema,
    answer: usageEventSchema,
    async handle({ params: { uuid }, body }, { platform }) {
      const event = await recordUsage(platform.control, await showNamespace(platform, uuid), body);
      if (event.metric === body.metric && event.quantity === body.quantity) return event;
      throw new Refusal('namespace_conflict', 'Another usage event has this id.');
    },
  }),

  route({
    method: 'get',
    path: `${NAMESPACE}/usage`,
    summary: "List a namespace's usage events, oldest first",
    params,
    query: z.strictObject(pageQuery),
    answer: pageOf(usageEventSchema),
    async handle({ params: { uuid }, query }, context) {
      await claimFor(context, uuid, 'owner');
      return paginate(
        query.limit,
        (limit) => listUsage(context.platform.control, uuid, limit, query.cursor),
        ({ position }) => position,
        (event) => event,
      );
    },
  }),
];
