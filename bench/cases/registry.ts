// Times the resolution of registry slugs through the HTTP API.
import { count } from '../../cli/output';
import { caller, growth, latencies } from '../growth';
import { extend, sql } from '../data';
import type { Lab } from '../lab';
import { median, quantile } from '../measure';
import { launch } from '../product';
import type { Row } from '../report';

const USUAL_NAMESPACES = 1000;
const REPOSITORIES = 10;

// Organization N has the namespace slug-N, and user N for a member.
const namespaceId = `md5(id::text)::uuid`;
const SEED_CONTROL = `
  insert into control.registry_slugs select sha256(('slug-' || id)::bytea) from control.organizations;
  insert into control.registry_claims (id, slug, organization_id, anchor)
  select ${namespaceId}, 'slug-' || id, id, array['forge', 'organization', id] from control.organizations;
  insert into control.users (id, username, home_organization_id) overriding system value
  select id::bigint, 'u' || id, id from control.organizations;
  insert into control.organization_users (organization_id, user_id, role) select id, id, 'member' from control.users`;
const SEED_CELL = `
  insert into cellwright.registry_namespaces
    (id, organization_id, slug, platform, entity_type, entity_id, billing_entity_type, billing_entity_id)
  select ${namespaceId}, id, 'slug-' || id, 'forge', 'organization', id, 'organization', id from organizations;
  insert into cellwright.registry_repositories (namespace_id, name, format, type, visibility)
  select id, 'repository-' || n, 'npm', 'local', 'private'
  from cellwright.registry_namespaces, generate_series(1, ${REPOSITORIES}) n`;

export function registry(lab: Lab): Promise<Row[]> {
  return growth(lab, async (times) => {
    const organizations = lab.scaled(USUAL_NAMESPACES * times);
    const cells = await lab.cells(lab.data(0.01));
    await extend(cells['eu-1'], { organizations });
    const product = await launch(lab, cells);
    await sql(product.controlUrl, `${SEED_CONTROL}; analyze`);
    await sql(cells['eu-1'], `${SEED_CELL}; analyze`);
    const call = caller(lab, product);

    const idAt = (turn: number): number => 1 + ((turn * 7919) % organizations);
    const resolved = await latencies(lab, (turn) =>
      call('/v1/registry/resolve', {
        method: 'GET',
        url: `/slug-${idAt(turn)}/npm/repository-${1 + (turn % REPOSITORIES)}/left-pad`,
        userId: idAt(turn),
      }),
    );
    const classified = await latencies(lab, (turn) =>
      call(`/v1/topology/classify?type=registry_slug&value=slug-${idAt(turn)}`),
    );
    const size = `${count(USUAL_NAMESPACES)} namespaces of ${REPOSITORIES} repositories`;
    return [
      [`Registry resolve, ${size}, median`, median(resolved)],
      ['Registry resolve, p99', quantile(resolved, 0.99)],
      ['Classify by registry slug, median', median(classified)],
    ];
  });
}
