-- Requests are routed by this copy of the slug, so it is guarded like the one in the cell.
create function control.refuse_renaming() returns trigger language plpgsql as $$
begin
  raise integrity_constraint_violation using message = 'The slug of a namespace cannot be changed.';
end $$;
create trigger permanent_slug before update on control.registry_claims for each row
  when (new.slug <> old.slug and current_setting('cellwright.audited_slug', true) is distinct from new.slug)
  execute function control.refuse_renaming();
