import { z } from 'zod';
import { cutoverSchema } from './cutover';
import { durationSchema } from './duration';
import { endpointSchema, hooksSchema } from './hooks';
import { organizationIdSchema } from './organization';
import { registrySchema } from './registry/config';
import { applicationTypeSchema } from './topology';

const postgresUrl = z.string().regex(/^postgres(ql)?:\/\//, 'expected a postgres:// URL');
const redisUrl = z.url({ protocol: /^rediss?$/, error: 'expected a redis:// or rediss:// URL' });

const listenSchema = z
  .string()
  .regex(/^.+:\d{1,5}$/, 'expected HOST:PORT, such as 127.0.0.1:8080')
  .transform((text) => {
    const colon = text.lastIndexOf(':');
    return { host: text.slice(0, colon).replace(/^\[|\]$/g, ''), port: Number(text.slice(colon + 1)) };
  })
  .refine(({ port }) => port <= 65535, 'expected a port up to 65535');

const pem = z.string().includes('-----BEGIN ', 'expected PEM text, not the name of a file');

const tlsSchema = z
  .strictObject({
    /** Trusted in place of the public authorities. */
    ca: pem.optional(),
    cert: pem.optional(),
    key: pem.optional(),
    /** The name in the server's certificate, if it is not the host that is dialled. */
    serverName: z.string().min(1).optional(),
  })
  .refine(({ cert, key }) => !cert === !key, 'expected cert and key together');
export type TlsConfig = z.infer<typeof tlsSchema>;

const bullmqSchema = z.strictObject({
  kind: z.literal('bullmq'),
  url: redisUrl,
  tls: tlsSchema.optional(),
  prefix: z.string().min(1).default('bull'),
  /** Where a job's data names its organization, as a dotted path. */
  organizationAt: z.string().min(1).default('meta.organizationId'),
  /** Queues and job names that serve the whole cell, and so need no organization. */
  cellWide: z.array(z.string()).default([]),
});
export type BullmqConfig = z.infer<typeof bullmqSchema>;

const sidekiqSchema = z.strictObject({
  kind: z.literal('sidekiq'),
  url: redisUrl,
  tls: tlsSchema.optional(),
  /** Where a job's payload names its organization, as a dotted path. Its last key may contain dots. */
  organizationAt: z.string().min(1).default('meta.organization_id'),
  /** Where a cron entry does, if not there: sidekiq-cron lets an entry set arguments but no other keys. */
  cronOrganizationAt: z.string().min(1).default('args.0.organization_id'),
  /** Queues and job classes that serve the whole cell, and so need no organization. */
  cellWide: z.array(z.string()).default([]),
});
export type SidekiqConfig = z.infer<typeof sidekiqSchema>;

export const queueSchema = z.discriminatedUnion('kind', [bullmqSchema, sidekiqSchema]);
export type QueueConfig = z.infer<typeof queueSchema>;

const cellSchema = z.strictObject({
  database: postgresUrl,
  /** Where a router sends this cell's requests. */
  address: z.string().min(1).optional(),
  /** Whether a new organization that names no cell may be placed here. */
  acceptsNew: z.boolean().default(true),
  /** Read replicas that must have the moved rows before routing names this cell. */
  replicas: z.array(postgresUrl).default([]),
  queues: z.array(queueSchema, { error: 'expected a list of job stores; write [] if there are none' }),
});

export const cellNameSchema = z
  .string()
  .regex(/^[a-z0-9][\w.-]{0,62}$/i, 'expected a cell name of letters, digits, dots, dashes and underscores');

const jwtSchema = z
  .strictObject({
    issuer: z.string().min(1),
    audience: z.string().min(1),
    publicKey: z.string().min(1).optional(),
    secret: z.string().min(32, 'expected at least 32 characters').optional(),
    jwksUrl: z.url({ protocol: /^https?$/ }).optional(),
  })
  .refine(
    ({ publicKey, secret, jwksUrl }) => [publicKey, secret, jwksUrl].filter(Boolean).length === 1,
    'expected exactly one of publicKey, secret and jwksUrl',
  );
export type JwtConfig = z.infer<typeof jwtSchema>;

const tokenSchema = z
  .string()
  .regex(/^[!-~]+$/, 'expected a token of visible ASCII characters, without spaces');
export const STRONG_TOKEN_LENGTH = 16;

const namedTokenSchema = z.strictObject({
  name: z.string().regex(/^[\w.@-]{1,64}$/, 'expected a name of letters, digits and . _ @ -'),
  token: tokenSchema.min(STRONG_TOKEN_LENGTH, `expected at least ${STRONG_TOKEN_LENGTH} characters`),
  role: z.enum(['admin', 'reader']),
});

function areDistinct(values: string[]): boolean {
  return new Set(values).size === values.length;
}

export const configSchema = z.strictObject({
  control: postgresUrl,
  temporal: z
    .strictObject({
      address: z.string().min(1).default('127.0.0.1:7233'),
      namespace: z.string().min(1).default('default'),
      taskQueue: z.string().min(1).default('cellwright'),
      /** Turns TLS on. Checked here, since gRPC would quote a key that it cannot send. */
      apiKey: z
        .string()
        .regex(/^[!-~]+$/, 'expected a key of visible ASCII characters, without spaces')
        .optional(),
      tls: tlsSchema.optional(),
    })
    .prefault({}),
  api: z
    .strictObject({
      listen: listenSchema.prefault('127.0.0.1:8080'),
      /** Where the command line finds the API, if not at `listen`. */
      url: z.url({ protocol: /^https?$/ }).optional(),
      adminToken: tokenSchema,
      /** The audit trail shows a token's name. A reader may only GET. */
      tokens: z.array(namedTokenSchema).default([]),
      /** Requests of one caller, and failed authentications of one address. */
      rateLimit: z
        .strictObject({
          perSecond: z.int().min(1).default(50_000),
          failuresPerMinute: z.int().min(1).default(1000),
        })
        .prefault({}),
      /** How users' tokens are verified. Without it, only the tokens above are accepted. */
      jwt: jwtSchema.optional(),
      /** Whether /metrics answers without a token. */
      publicMetrics: z.boolean().default(false),
    })
    .refine(
      ({ adminToken, tokens }) =>
        areDistinct(['admin', ...tokens.map(({ name }) => name)]) &&
        areDistinct([adminToken, ...tokens.map(({ token }) => token)]),
      { path: ['tokens'], error: 'expected each name and each token once; adminToken has the name admin' },
    ),
  /** Where `cellwright worker` answers health checks. By default nowhere, so that several can share a host. */
  worker: z.strictObject({ listen: listenSchema.optional() }).prefault({}),
  tenancy: z.string().min(1),
  defaultOrganization: z.union([organizationIdSchema, z.int().transform(String)]).optional(),
  /** The statement that makes a new organization's root row. */
  provision: z.string().regex(/:id\b/, 'expected a statement that uses :id').optional(),
  deployment: z.enum(['saas', 'self-managed', 'dedicated']).default('saas'),
  /** Whether organizations may be frozen and moved, unless their own flag says otherwise. By default, in SaaS. */
  readOnlyMode: z.boolean().optional(),
  /** Database roles that may write through a hold, for backfills. */
  maintenanceRoles: z.array(z.string().min(1)).default([]),
  restoreWithin: durationSchema.optional(),
  drain: z.strictObject({ escalateAfter: durationSchema.prefault('2m') }).prefault({}),
  /** By claim type, the query that finds a claim's record in its cell. */
  claims: z
    .record(applicationTypeSchema, z.string().regex(/(?<!:):value\b/, 'expected a query that uses :value'))
    .default({}),
  claimTimeout: durationSchema.prefault('10m'),
  cutover: cutoverSchema.prefault({}),
  hooks: hooksSchema.default([]),
  escalation: z.strictObject({ webhook: endpointSchema.optional() }).prefault({}),
  registry: registrySchema.prefault({}),
  keepSource: durationSchema.prefault('24h'),
  copy: z
    .strictObject({
      streams: z.int().min(1).max(16).default(4),
      rangeRows: z.int().min(1).default(200_000),
    })
    .prefault({}),
  cells: z
    .record(cellNameSchema, cellSchema)
    .refine((cells) => Object.keys(cells).length > 0, 'expected at least one cell'),
});
export type Config = z.infer<typeof configSchema>;
