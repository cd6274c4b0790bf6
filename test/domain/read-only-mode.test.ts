import type { Config } from '../../domain/config';
import { allowsReadOnly } from '../../services/admission';

test.each<[Config['deployment'], boolean | undefined, boolean | null, boolean]>([
  ['saas', undefined, null, true],
  ['self-managed', undefined, null, false],
  ['dedicated', undefined, null, false],
  ['dedicated', true, null, true],
  ['saas', false, null, false],
  ['saas', false, true, true],
  ['saas', true, false, false],
])('read-only mode on %s, configured %s and flagged %s, is %s', (deployment, readOnlyMode, flag, allowed) => {
  expect(allowsReadOnly(flag, { deployment, readOnlyMode } as Config)).toBe(allowed);
});
