import { parseRequest } from '../../domain/registry/urls';
import { DIGEST } from './support';

test.each([
  ['/api/v1/acme', { protocol: 'management', repository: undefined }],
  ['/api/v1/acme/maven/repositories?page=2', { format: 'maven', repository: undefined }],
  ['/api/v1/acme/oci/repositories/r/images', { protocol: 'management', repository: 'r', path: 'images' }],
  [
    'https://example.com:8443/acme/maven/r/org/x/1.0%2B1/x.jar',
    { repository: 'r', path: 'org/x/1.0+1/x.jar' },
  ],
  ['/acme/npm/r/@scope%2fname', { package: '@scope/name', path: '' }],
  ['/acme/npm/r/%40scope%2Fname/1.0.0', { package: '@scope/name', path: '1.0.0' }],
  ['/acme/npm/r/@scope/name/-/name-1.0.0.tgz', { package: '@scope/name', path: '-/name-1.0.0.tgz' }],
  ['/acme/npm/r/JSONStream?write=true', { package: 'JSONStream' }],
  [
    '/acme/npm/r/-/package/@scope%2fname/dist-tags/next',
    { package: '@scope/name', path: '-/dist-tags/next' },
  ],
  ['/acme/npm/r/-/v1/search?text=a/b', { path: '-/v1/search' }],
  ['/v2/acme/repositories/r/manifests/v1.0', { repository: 'r', package: undefined, path: 'manifests/v1.0' }],
  [
    `/v2/acme/repositories/r/team/app/manifests/${DIGEST}`,
    { package: 'team/app', path: `manifests/${DIGEST}` },
  ],
  [`/v2/acme/repositories/r/blobs/${DIGEST.replace(':', '%3A')}`, { path: `blobs/${DIGEST}` }],
  ['/v2/acme/repositories/r/blobs/manifests/tags/list', { package: 'blobs/manifests', path: 'tags/list' }],
  ['/v2/acme/repositories/r/app/blobs/uploads/', { package: 'app', path: 'blobs/uploads' }],
])('reads %s', (url, expected) => {
  expect(parseRequest('GET', url)).toMatchObject({ slug: 'acme', access: 'read', ...expected });
});

test.each([
  ['acme/maven/r', /starts with/],
  ['/ACME/maven/r', /lower-case/],
  ['/admin/maven/r', /reserved/],
  ['/acme/pypi/r', /SLUG\/maven/],
  ['/acme/maven', /name/],
  ['/acme/maven/r/%E0%A4%A', /percent/],
  ['/acme/maven/r/../other', /dot segment/],
  ['/acme/maven/r/%2e%2e/other', /dot segment/],
  ['/acme/maven/r/a%2fb', /encoded slash/],
  ['/acme/maven/r/a%00', /control/],
  ['/acme/npm/r/@scope', /npm package/],
  ['/acme/npm/r/@scope%2f..', /dot segment/],
  ['/v2/acme/r/manifests/latest', /repositories/],
  ['/v2/acme/repositories/r/blobs/sha256:abc', /DIGEST/],
  ['/v2/acme/repositories/r/App/manifests/latest', /image name/],
  ['/api/v2/acme', /api\/v1/],
])('refuses %s', (url, cause) => {
  expect(() => parseRequest('GET', url)).toThrow(cause);
});

test("npm's audit is the only POST that reads", () => {
  expect(parseRequest('POST', '/acme/npm/r/-/npm/v1/security/advisories/bulk').access).toBe('read');
  expect(parseRequest('POST', '/acme/maven/r/-/npm/v1/security/advisories/bulk').access).toBe('write');
});
