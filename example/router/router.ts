import type { IncomingMessage } from 'node:http';
import type { Logger } from 'pino';
import { type Answer, forward, problem, takeBody } from './forward';
import type { Holds } from './holds';
import type { Topology } from './topology';

const ORGANIZATION_URL = /^\/organizations\/([1-9]\d{0,17})(?:[/?]|$)/;

/** Gets a request its answer from the cell that serves its organization. */
export async function route(
  request: IncomingMessage,
  hungUp: AbortSignal,
  { topology, holds, logger }: { topology: Topology; holds: Holds; logger: Logger },
): Promise<Answer> {
  const id = ORGANIZATION_URL.exec(request.url!)?.[1];
  if (!id) return problem(404, 'Not found.');
  const body = await takeBody(request);
  const repeatable = Buffer.isBuffer(body);

  const send = async (): Promise<Answer> => {
    const home = await topology.find(id);
    if (home === 'unknown') return problem(404, 'Not found.');
    if (home === 'unreachable') return problem(503, 'This organization cannot be located for now.');
    try {
      const answer = await forward(home.address, request, body, hungUp);
      if (answer.status < 400 && !answer.headers['x-organization-read-only']) holds.endPause(id);
      // A cell that the organization has left may not have heard yet, and still call it read-only.
      if (answer.refusal === 'organization_read_only') void topology.refresh(id);
      if (answer.refusal !== 'organization_unavailable') return answer;
      const latest = await topology.refresh(id);
      const moved = typeof latest === 'object' && latest.epoch > home.epoch;
      return moved && repeatable ? await send() : answer;
    } catch (err) {
      if (!hungUp.aborted) {
        logger.warn({ err, organizationId: id }, 'A cell did not answer');
        // The cell may have been retired. This request may have reached it, so only later ones benefit.
        await topology.refresh(id);
      }
      return problem(502, 'The request was not answered.');
    }
  };

  let answer = await send();
  if (!answer.refusal || !repeatable) return answer;

  const retry = async (): Promise<boolean> => {
    answer = await send();
    return !answer.refusal;
  };
  await holds.hold(id, { bytes: body.length, hungUp, retry });
  return answer;
}
