import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { useDeployment } from '../support/deployment';

const ODD = 'a: "b"\n#c';
const schema = `
  create table companies (id bigint primary key, name text);
  create table users (id bigint primary key, default_company_id bigint references companies);
  create table projects (id bigint primary key, company_id bigint not null references companies, user_id bigint);
  create table "Board" (id bigint primary key, "tenantId" int not null);
  create table issues (id bigint primary key, board_id bigint, project_id bigint not null references projects);
  create table replies (id bigint primary key, issue_id bigint not null);
  create table votes (reply_id bigint not null);
  create table labels (id bigint primary key, company_id bigint, board_id bigint);
  create table taggings (label_id bigint references labels, reply_id bigint references replies);
  create table files (record_type text not null, record_id bigint not null);
  insert into files values ('Issue', 1), ('Kanban::Board', 1);
  create table audits (item_type text not null, item_id bigint not null);
  insert into audits values ('Issue', 1), ('Gone', 1);
  create table photos (owner_type text not null, owner_id bigint not null, uploaded_by_id bigint);
  insert into photos values ('Issue', 1), ('User', 1);
  create table sessions (user_id bigint not null references users);
  create table edits (company_id bigint not null, actor_id bigint, created_by int, signed_by text, author_id uuid,
    editor_type text, editor_id bigint);
  create schema one create table twins ();
  create schema two create table twins ();
  create table events (company_id bigint not null, at date) partition by range (at);
  create table events_rest partition of events default;
  create table trades (buyer_id bigint not null references companies, seller_id bigint not null references companies);
  create table imports (tenant_id uuid not null);
  create table badges (group_id bigint, owner bigint);
  create table v1_runs (id bigint primary key, company_id bigint not null);
  create table v1_runs_olap (at date, id bigint, company_id bigint not null, primary key (at, id));
  create table v1_steps_olap (run_id bigint not null, run_at date not null);
  create table schema_migrations (version text);
  create table "${ODD.replaceAll('"', '""')}" (company_id bigint not null);`;

const deployment = useDeployment({ schema, tenancy: '' }, 'prepare');
const infer = (...args) => deployment.cli('infer', '--database', deployment.urls['eu-1'], ...args);
const via = (column, table) => ({ via: { column, table: `public.${table}` } });

let yaml;
let tables;
const proposalFor = (name) => yaml.match(new RegExp(`# (.*)\\n +public.${name}: undecided`))[1];

beforeAll(async () => {
  yaml = (await infer('--root', 'companies')).stdout;
  ({ tables } = parse(yaml));
});

test('finds keys by foreign key and by name, and a partitioned table once', () => {
  expect(tables['public.projects']).toEqual({
    key: 'company_id',
    refers: [{ column: 'user_id', table: 'public.users' }],
  });
  expect(tables['public.Board']).toEqual({ key: 'tenantId' });
  expect(tables['public.events']).toEqual({ key: 'company_id' });
  expect(tables['public.events_rest']).toBeUndefined();
});

test('follows required links to any depth, with or without foreign keys', () => {
  expect(tables['public.issues']).toMatchObject(via('project_id', 'projects'));
  expect(tables['public.votes']).toEqual(via('reply_id', 'replies'));
});

test('tries every optional link, surest first, and warns of rows with none', () => {
  expect(tables['public.labels']).toEqual({ oneOf: [{ key: 'company_id' }, via('board_id', 'Board')] });
  expect(tables['public.taggings']).toEqual({
    oneOf: [via('reply_id', 'replies'), via('label_id', 'labels')],
  });
  expect(yaml).toContain("Warning: a row with no company_id and no board_id is nobody's");
});

test('matches a name within its family of tables, with every part of the key', () => {
  expect(tables['public.v1_steps_olap']).toEqual(via(['run_at', 'run_id'], 'v1_runs_olap'));
});

test('maps polymorphic types to their tables', () => {
  expect(tables['public.files'].polymorphic.tables).toEqual({
    Issue: 'public.issues',
    'Kanban::Board': 'public.Board',
  });
});

test('takes a column that names a person for a link to users, if its type fits', () => {
  expect(tables['public.edits'].refers).toEqual([
    { column: 'actor_id', table: 'public.users' },
    { column: 'created_by', table: 'public.users' },
  ]);
});

test('proposes an entry for a polymorphic table in which some types have no tenant', () => {
  expect(parse(proposalFor('photos'))).toEqual({
    polymorphic: { type: 'owner_type', id: 'owner_id', tables: { Issue: 'public.issues', User: 'none' } },
    refers: [{ column: 'uploaded_by_id', table: 'public.users' }],
  });
  expect(parse(proposalFor('audits')).polymorphic.tables).toEqual({ Issue: 'public.issues', Gone: 'none' });
});

test("says that a global user's own rows stay behind", () => {
  expect(yaml).toMatch(/stay behind.*\n +public.sessions: undecided/);
});

test('leaves what is doubtful undecided, and says why', () => {
  const saying = (word) => Object.keys(tables).filter((name) => tables[name] === word);
  expect(saying('undecided')).toEqual([
    'one.twins',
    ...['audits', 'badges', 'imports', 'photos', 'sessions', 'trades', 'users'].map(
      (name) => `public.${name}`,
    ),
    'two.twins',
  ]);
  expect(saying('local')).toEqual(['public.schema_migrations']);
  expect(yaml).toContain('Gone (no such table)');
  expect(yaml).toContain('tenant_id is named like a key, but is uuid');
  expect(yaml).toContain('It is referred to by public.projects, public.sessions.');
});

test('the draft installs once it is decided, whatever its names hold', async () => {
  const file = join(deployment.directory, 'tenancy.yml');
  writeFileSync(file, yaml);
  expect((await deployment.cli('install')).stderr).toContain('public.users: is undecided');

  const decide = (photos) =>
    writeFileSync(
      file,
      yaml.replace('photos: undecided', `photos: ${photos}`).replaceAll(': undecided', ': local'),
    );
  decide(proposalFor('photos').replace('none', 'public.users'));
  expect((await deployment.cli('install')).stderr).toContain('no organization; map User to none.');

  decide(proposalFor('photos'));
  expect((await deployment.ok('install')).cells[0]).toMatchObject({ tables: 16 });
});

test("takes GitLab's sharding keys over its own guesses", async () => {
  const docs = join(deployment.directory, 'docs');
  mkdirSync(docs);
  const write = (name, key) =>
    writeFileSync(join(docs, `${name}.yml`), `table_name: ${name}\nsharding_key: ${key}`);
  write('badges', '{ group_id: projects, owner: companies }');
  write('votes', '{ missing_id: projects }');

  const { map } = JSON.parse((await infer('--root', 'companies', '--gitlab-docs', docs, '--json')).stdout);

  expect(map.tables['public.badges']).toEqual({ oneOf: [{ key: 'owner' }, via('group_id', 'projects')] });
  expect(map.tables['public.votes']).toBe('undecided');
});

test.each([
  [['--root', 'nothing'], 'one row for each tenant. Most foreign keys point at public.companies, '],
  [['--root', 'twins'], 'could be one.twins, two.twins'],
  [['--root', 'votes'], 'no primary key of one column'],
  [['--root', 'companies', '--key', 'slug'], 'has no column slug'],
])('refuses %j', async (args, message) => {
  expect(await infer(...args)).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
});
