import { generateKeyPairSync } from 'node:crypto';
import { type Guard, registrySurface } from 'cellwright/guard';
import { Router } from 'express';
import { SignJWT } from 'jose';
import { z } from 'zod';
import { organizationOf } from './scope';

/** A token outlives the check that issued it, so a freeze stops pushes only this much later. */
const LIFETIME_SECONDS = 60;

/** The token endpoint of a container registry whose images are named ORGANIZATION/NAME. */
export function registryRoutes(guard: Guard): Router {
  // No registry runs beside the example. A real one would be given the public half of a lasting key.
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const guarded = guard.requests(organizationOf, registrySurface);

  return Router({ mergeParams: true }).get('/registry/token', guarded, async (request, response) => {
    const scopes = z.array(z.string()).parse([request.query.scope ?? []].flat());
    const access = scopes
      .flatMap((scope) => scope.split(' '))
      .map((scope) => scope.split(':'))
      // Otherwise a neighbour's URL would yield a token that pushes to a frozen organization.
      .filter(([type, name]) => type === 'repository' && name?.startsWith(`${organizationOf(request)}/`))
      .map((parts) => ({
        type: parts[0],
        name: parts.slice(1, -1).join(':'),
        actions: parts.at(-1)?.split(','),
      }));
    const token = await new SignJWT({ access })
      .setProtectedHeader({ alg: 'ES256' })
      .setExpirationTime(`${LIFETIME_SECONDS}s`)
      .sign(privateKey);
    response.json({ token, expires_in: LIFETIME_SECONDS });
  });
}
