-- The moves that have had the application's background migrations paused.
create table cellwright.pause_holders (
  holder uuid primary key,
  released boolean not null default false
);

-- The migrations that were paused for them, and so the only ones to resume.
create table cellwright.paused_migrations (id text primary key);
