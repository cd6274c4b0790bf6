-- Run in each cell once the application is up. New issues have a search_title by then, so only these need one.
insert into background_migrations (name, min_id, max_id)
select 'backfill_search_title', min(id), max(id) from issues
on conflict (name) do nothing;
