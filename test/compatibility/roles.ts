import { randomBytes } from 'node:crypto';
import { CELLS, type Deployment } from '../support/deployment';

/** Hands the tables to an owner, and makes the roles of docs/databases.md. Roles span a cluster, so names are unique. */
export async function useOrdinaryRoles(deployment: Deployment) {
  const password = randomBytes(8).toString('hex');
  const [owner, service, app] = ['owner', 'service', 'app'].map((name) => `${name}_${password}`);
  const urlOf = (username, database) =>
    Object.assign(new URL(deployment.urls[database]), { username, password }).href;
  for (const name of ['control', ...CELLS] as const) {
    await deployment.sql(
      name,
      `create role ${owner}; create role ${service} login password '${password}'; create role ${app} login password '${password}';
       grant ${owner}, pg_signal_backend to ${service};
       grant create on database ${new URL(deployment.urls[name]).pathname.slice(1)} to ${service};
       grant set on parameter session_replication_role to ${service};
       do $$ declare t text; begin
         for t in select tablename from pg_tables where schemaname = 'public' loop
           execute format('alter table %I owner to ${owner}', t);
         end loop;
       end $$;
       grant select, insert, update, delete on all tables in schema public to ${app};
       grant usage on all sequences in schema public to ${app}`,
    );
  }
  const cells = deployment.config.cells as Record<string, object>;
  deployment.configure({
    control: urlOf(service, 'control'),
    cells: Object.fromEntries(
      CELLS.map((name) => [name, { ...cells[name], database: urlOf(service, name) }]),
    ),
  });
  return { service, appUrl: (cell) => urlOf(app, cell) };
}
