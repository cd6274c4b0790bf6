import type { Surface } from './web';

/** A container registry's token endpoint, where the scopes asked for say what the token could write. */
export const registrySurface: Surface = {
  stance(request) {
    // The OAuth form of the endpoint posts its scopes, and an unparsed body could hold any.
    const body = request.body as { scope?: unknown } | null | undefined;
    if (request.method === 'POST' && body?.constructor !== Object) return 'write';
    return [request.query.scope ?? [], body?.scope ?? []].flat().every(onlyPulls) ? 'read' : 'write';
  },
  explain(response, { status, code, message }) {
    response.json({
      errors: [{ code: status === 503 ? 'UNAVAILABLE' : 'DENIED', message, detail: { code } }],
    });
  },
};

/** Scopes are `TYPE:NAME:ACTION,ACTION`, with spaces between them. A name may hold a colon too. */
function onlyPulls(scopes: unknown): boolean {
  return typeof scopes === 'string' && scopes.split(' ').every((scope) => !scope || scope.endsWith(':pull'));
}
