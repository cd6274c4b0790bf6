import { type Stance, type Surface, web } from './web';

/** Git's HTTP protocol. A push is refused at its first request, a GET, whose text the client prints. */
export const gitSurface: Surface = {
  stance(request) {
    if (request.method === 'POST')
      return request.originalUrl.split('?')[0]?.endsWith('/git-upload-pack') ? 'read' : 'write';
    const { service = 'git-upload-pack' } = request.query;
    return service === 'git-upload-pack' ? web.stance(request) : 'write';
  },
  explain: (response, { message }) => response.type('text').send(`${message}\n`),
};

const SSH_READ =
  /^(git[- ]upload-(pack|archive) \S.*|git-lfs-(authenticate|transfer) ('[^']*'|\S+) download)$/;

/** The stance of `SSH_ORIGINAL_COMMAND`. Whatever is not known to be a read is a write. */
export function gitCommandStance(command: string): Stance {
  return SSH_READ.test(command) ? 'read' : 'write';
}
