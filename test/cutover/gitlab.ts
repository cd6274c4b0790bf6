// The columns that the GitLab preset relies on.
import { forge } from '../support/forge';

export const gitlab = {
  schema: `${forge.schema}
    create table p_ci_pipelines (id bigserial primary key, project_id bigint not null, status text not null, created_at timestamp default now());
    create table p_ci_builds (like p_ci_pipelines including all);
    create table batched_background_migrations (
      id bigserial primary key, status smallint not null, job_class_name text not null, table_name text not null default 'issues',
      column_name text not null default 'id', job_arguments jsonb not null default '[]', min_value bigint default 1, max_value bigint default 100);
    create table batched_background_migration_jobs (
      id bigserial primary key, batched_background_migration_id bigint not null references batched_background_migrations on delete cascade,
      status smallint not null, started_at timestamptz default now());`,
  tenancy: `${forge.tenancy}
  public.p_ci_pipelines: { via: { column: project_id, table: public.projects } }
  public.p_ci_builds: { via: { column: project_id, table: public.projects } }
  public.batched_background_migrations: local
  public.batched_background_migration_jobs: local`,
  config: { cutover: { preset: 'gitlab' }, drain: { escalateAfter: '300ms' } },
};

export const addBuild = (id: string, status: string) =>
  `insert into p_ci_builds (project_id, status) select id, '${status}' from projects where organization_id = ${id} returning id`;
