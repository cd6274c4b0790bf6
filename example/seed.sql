-- Seeds one organization named $1, with four projects, $2 issues and three notes on each issue.
with organization as (
  insert into organizations (name, plan_id) values ($1, 2) returning id
), project as (
  insert into projects (organization_id, name)
  select id, unnest(array['api', 'web', 'mobile', 'docs']) from organization
  returning id, organization_id
), issue as (
  insert into issues (organization_id, project_id, title)
  select organization_id, id, 'Issue ' || n from project, generate_series(1, $2::integer / 4) n
  returning id
), note as (
  insert into notes (issue_id, body)
  select id, 'Note ' || n || ' about commit ' || md5(id || '/' || n) from issue, generate_series(1, 3) n
)
select id from organization
