-- An owner can give an account any address. Invitations reach only one that an admin has vouched for.
alter table control.users add email_verified boolean not null default false;

update control.users set email_verified = true where email is not null and id in (
  select (details ->> 'userId')::bigint from control.audit_events
  where event = 'user.created' and actor ->> 'type' <> 'user');
