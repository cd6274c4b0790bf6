root: { table: public.organizations, key: id }
tables:
  public.projects: { key: organization_id }
  # signIn lists all that signing in and out may write during a hold. A new user is not on it.
  public.users: { key: organization_id, signIn: { update: [last_sign_in_at] } }
  public.sessions:
    via: { column: user_id, table: public.users }
    signIn: { insert: true, delete: true, update: [last_used_at] }
  public.lfs_objects: { via: { column: project_id, table: public.projects } }
  public.lfs_locks: { via: { column: project_id, table: public.projects } }
  public.issues: { key: organization_id }
  public.notes: { via: { column: issue_id, table: public.issues } }
  public.pipelines: { key: organization_id }
  public.project_statistics: { key: organization_id }
  public.loose_foreign_keys_deleted_records: { key: organization_id }
  public.plans: reference # the same rows in every cell: checked, never moved
  public.schema_migrations: local # belongs to the cell
  public.background_migrations: local
  public.migration_batches: local
