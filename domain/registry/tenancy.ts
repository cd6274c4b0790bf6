import type { TenantEntry } from '../tenancy';

/** Cellwright's own part of every tenancy map. */
export const REGISTRY_TABLES: Record<string, TenantEntry> = {
  'cellwright.registry_namespaces': { key: 'organization_id' },
  'cellwright.registry_repositories': {
    via: { column: ['namespace_id'], table: 'cellwright.registry_namespaces' },
  },
};
