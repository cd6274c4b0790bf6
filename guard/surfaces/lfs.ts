import { type Surface, web } from './web';

/** Git LFS: the batch, transfer and lock APIs. It goes after the body parser. */
export const lfsSurface: Surface = {
  stance(request) {
    const isBatch =
      request.method === 'POST' && request.originalUrl.split('?')[0]?.endsWith('/objects/batch');
    const body = request.body as { operation?: unknown } | null | undefined;
    return isBatch && body?.operation === 'download' ? 'read' : web.stance(request);
  },
  explain: (response, { code, message }) =>
    response.type('application/vnd.git-lfs+json').json({ message, code }),
};
