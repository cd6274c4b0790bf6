// What a client's request is about, from its method and URL alone.
import type { z } from 'zod';
import { Refusal } from '../errors';
import { FORMATS, NAME_SEGMENT, repositorySchema, slugSchema, type Format } from './namespace';

export const METHODS = ['GET', 'HEAD', 'OPTIONS', 'POST', 'PUT', 'PATCH', 'DELETE'] as const;
type Method = (typeof METHODS)[number];

export interface Target {
  protocol: 'management' | Format;
  access: 'read' | 'write';
  slug: string;
  format?: Format;
  repository?: string;
  /** An npm package, or an image within an OCI repository. */
  package?: string;
  /** What follows, decoded. */
  path: string;
}
type Place = Omit<Target, 'access'>;

const DIGEST = String.raw`sha256:[a-f0-9]{64}|sha512:[a-f0-9]{128}`;
// An image may itself be called `blobs` or `manifests`, so only the end of the path tells.
const OCI_PATH = new RegExp(
  String.raw`^(?:(.+)/)?(manifests/(?:\w[\w.-]{0,127}|${DIGEST})|(?:blobs|referrers)/(?:${DIGEST})|blobs/uploads(?:/[\w.=-]+)?|tags/list)$`,
);
// Old packages have capitals in their names.
const NPM_PATH = /^(-\/package\/)?((?:@[\w~-][\w.~-]*\/)?(?!-(?:\/|$))[a-z0-9~-][\w.~!*'()-]*)(?:\/(.+))?$/i;
// `npm install` posts its audit, and must work where only reads do.
const NPM_AUDIT = /^-\/npm\/v1\/security\/(?:advisories\/bulk|audits(?:\/quick)?)$/;

function malformed(expected: string): never {
  throw new Refusal('invalid_request', `Malformed registry URL: ${expected}.`);
}

function checked(schema: z.ZodType<string>, text = ''): string {
  const { data, error } = schema.safeParse(text);
  return data ?? malformed(error.issues[0]!.message);
}

const repositoryNamed = (name?: string): string => checked(repositorySchema.shape.name, name);

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return malformed('expected valid percent-encoding');
  }
}

/** Dot segments are refused, not resolved, since the registry and this parser might then disagree. */
function segmentsOf(url: string): string[] {
  const path = url.replace(/^https?:\/\/[^/?#\\]+/i, '').replace(/[?#].*/s, '');
  if (!path.startsWith('/')) malformed('expected a path that starts with /');
  const decoded = path.slice(1).replace(/\/$/, '').split('/').map(decode);
  // The only slash that clients encode is the one after an npm scope.
  const segments = decoded.flatMap((it) => (/^@[^/]+\/[^/]+$/.test(it) ? it.split('/') : it));
  if (segments.some((segment) => /^\.{0,2}$|[/\\\p{Cc}]/u.test(segment)))
    malformed('expected no empty or dot segment, encoded slash, backslash or control character');
  return segments;
}

function management([version, slug, formatName, collection, name, ...rest]: string[]): Place {
  const format = FORMATS.find((known) => known === formatName);
  if (version !== 'v1' || (formatName && (!format || collection !== 'repositories')))
    malformed('expected /api/v1/SLUG/FORMAT/repositories');
  const repository = name && repositoryNamed(name);
  return {
    protocol: 'management',
    slug: checked(slugSchema, slug),
    format,
    repository,
    path: rest.join('/'),
  };
}

function oci([slug, collection, name, ...rest]: string[]): Place {
  if (collection !== 'repositories') malformed('expected /v2/SLUG/repositories/REPOSITORY/…');
  const [, image, path] =
    OCI_PATH.exec(rest.join('/')) ??
    malformed(
      'expected manifests/TAG, manifests/DIGEST, blobs/DIGEST, blobs/uploads, referrers/DIGEST or tags/list',
    );
  if (image?.split('/').some((segment) => !NAME_SEGMENT.test(segment)))
    malformed('expected an image name of lower-case letters and digits, joined by . _ - or /');
  return { ...within('oci', slug, name), package: image, path: path! };
}

function npm(path: string): Pick<Place, 'package' | 'path'> {
  const [, command, name, rest = ''] = NPM_PATH.exec(path) ?? [];
  if (name && name.length <= 214) return { package: name, path: command ? `-/${rest}` : rest };
  return /^$|^-\/(?!package\/)/.test(path)
    ? { path }
    : malformed('expected an npm package: NAME or @SCOPE/NAME');
}

function within(format: Format, slug?: string, name?: string): Omit<Place, 'path'> {
  return { protocol: format, format, slug: checked(slugSchema, slug), repository: repositoryNamed(name) };
}

function placeOf([first, ...others]: string[]): Place {
  if (first === 'api') return management(others);
  if (first === 'v2') return oci(others);
  const [format, name, ...rest] = others;
  if (format === 'maven') return { ...within(format, first, name), path: rest.join('/') };
  if (format === 'npm') return { ...within(format, first, name), ...npm(rest.join('/')) };
  return malformed('expected /SLUG/maven/…, /SLUG/npm/…, /v2/SLUG/… or /api/v1/SLUG/…');
}

export function parseRequest(method: Method, url: string): Target {
  const place = placeOf(segmentsOf(url));
  const isAudit =
    method === 'POST' && place.protocol === 'npm' && !place.package && NPM_AUDIT.test(place.path);
  return { ...place, access: isAudit || ['GET', 'HEAD', 'OPTIONS'].includes(method) ? 'read' : 'write' };
}
