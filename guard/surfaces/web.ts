import { STATUS_CODES } from 'node:http';
import type { Request, Response } from 'express';
import type { Access, Denial } from '../../domain/refusal';

/** What an entry point does. An `exempt` one, such as signing in, goes on through a freeze. */
export type Stance = Exclude<Access, 'job'>;

/** A protocol: how to tell its reads from its writes, and the body that its clients show for an error. */
export interface Surface {
  /** Must answer `write` when in doubt. */
  stance(request: Request): Stance;
  /** Sends the body. The status and headers are set already. */
  explain(response: Response, refusal: Denial): void;
}

const READ_METHODS = new Set(['GET', 'HEAD', 'OPTIONS']);

/** Pages and REST. */
export const web: Surface = {
  stance: (request) => (READ_METHODS.has(request.method) ? 'read' : 'write'),

  explain(response, { status, code, message }) {
    if (response.vary('Accept').req.accepts('json', 'html') === 'html') {
      // No redirect: the browser keeps what was typed, to send again on a reload.
      response.type('html').send(`<!doctype html>
<html lang="en"><meta name="viewport" content="width=device-width"><title>${message}</title>
<h1>${message}</h1><p>Your request was not carried out. Go back, or reload this page to send it again.</p></html>`);
    } else {
      response
        .type('application/problem+json')
        .json({ title: STATUS_CODES[status], status, code, detail: message });
    }
  },
};

export function declared(stance: Stance): Surface {
  if (!['read', 'write', 'exempt'].includes(stance)) {
    throw new TypeError(`A stance is read, write or exempt, not ${JSON.stringify(stance)}.`);
  }
  return { ...web, stance: () => stance };
}
