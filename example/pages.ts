import { bannerOf, currentOrganization, type Guard } from 'cellwright/guard';
import { type Response, Router, urlencoded } from 'express';
import type { Pool } from 'pg';
import { z } from 'zod';
import { CREATE_ISSUE } from './routes';
import { fail, projectOf, textSchema } from './scope';

export function pageRoutes(pool: Pool, guard: Guard): Router {
  const routes = Router();

  routes.get('/', async (request, response) => {
    const id = currentOrganization();
    type Named = { id: string; name: string };
    const {
      rows: [organization],
    } = await pool.query<Named>('select name from organizations where id = $1', [id]);
    if (!organization) fail(404, 'Not found.');
    const { rows } = await pool.query<Named>(
      'select id, name from projects where organization_id = $1 order by name',
      [id],
    );
    // A write that a read causes is skipped during a freeze, so the page still loads.
    await guard.sideEffect(() =>
      pool.query('update organizations set page_views = page_views + 1 where id = $1', [id]),
    );
    const links = rows.map(
      (row) => `<li><a href="${escape(request.baseUrl)}/projects/${row.id}">${escape(row.name)}</a>`,
    );
    render(response, organization.name, `<ul>${links.join('')}</ul>`);
  });

  routes
    .route('/projects/:projectId')
    .get(async (request, response) => {
      const { rows } = await pool.query<{ title: string }>(
        'select title from issues where organization_id = $1 and project_id = $2 order by id desc limit 20',
        [currentOrganization(), await projectOf(pool, request)],
      );
      const form =
        '<form method="post"><label>Title <input name="title" required></label> <button>Open an issue</button></form>';
      render(
        response,
        'Issues',
        `${form}<ul>${rows.map(({ title }) => `<li>${escape(title)}`).join('')}</ul>`,
      );
    })
    .post(urlencoded(), async (request, response) => {
      const { title } = z.object({ title: textSchema }).parse(request.body);
      await pool.query(CREATE_ISSUE, [currentOrganization(), await projectOf(pool, request), title]);
      response.redirect(303, request.originalUrl);
    });

  return routes;
}

/** The one layout, so that no page is without the banner. */
function render(response: Response, title: string, content: string): void {
  const banner = bannerOf(response);
  response.send(`<!doctype html>
<html lang="en"><meta name="viewport" content="width=device-width"><title>${escape(title)}</title>
<style>
  body { margin: 0; font: 16px/1.6 system-ui, sans-serif }
  main, [role=status] { padding: 0.75rem 2rem }
  [role=status] { position: sticky; top: 0; background: #fdf0c8; border-bottom: 1px solid #c79a1b }
</style>
${banner ? `<div role="status">${banner}</div>` : ''}
<main><h1>${escape(title)}</h1>${content}</main></html>`);
}

function escape(text: string): string {
  return text.replaceAll(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
