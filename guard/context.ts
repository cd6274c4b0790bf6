import { AsyncLocalStorage } from 'node:async_hooks';

/** The value of the root table's key. A string must be spelt as PostgreSQL prints it: `7`, never `007`. */
export type OrganizationKey = string | number | bigint;

export const context = new AsyncLocalStorage<string | undefined>();

/** The organization of the request or job that is running. */
export function currentOrganization(): string | undefined {
  return context.getStore();
}

/** Names the organization for work that is neither a request nor a job, such as a script. */
export function withOrganization<T>(key: OrganizationKey, work: () => T): T {
  return context.run(organizationIdOf(key), work);
}

/** Throws rather than guess, since an id that matches no fence would pass as a tenant not yet adopted. */
export function organizationIdOf(key: unknown): string | undefined {
  if (typeof key === 'string') return key;
  if (key === undefined || key === null) return undefined;
  if (typeof key === 'bigint' || Number.isSafeInteger(key)) return (key as bigint | number).toString();
  throw new TypeError('An organization id must be a string, a bigint or an integer below 2^53.');
}
