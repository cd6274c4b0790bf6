import type { Organization } from '../../domain/organization';
import { factSheet } from '../output';

export function describeOrganization(organization: Organization): string {
  const { id, name, path, state, cell, isolated, isolationDesired, holds, lastError } = organization;
  return factSheet([
    ['organization', id],
    ['name', name],
    ['path', path],
    ['state', state],
    ['cell', cell],
    ['isolated', isolationDesired ? 'desired' : isolated ? 'yes' : 'no'],
    ['holds', holds?.join(', ')],
    ['last error', lastError],
  ]);
}
