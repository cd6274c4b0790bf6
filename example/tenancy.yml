root: { table: public.organizations, key: id }
tables:
  public.projects: { key: organization_id }
  public.issues: { key: organization_id }
  public.notes: { via: { column: issue_id, table: public.issues } }
  public.pipelines: { key: organization_id }
  public.project_statistics: { key: organization_id }
  public.loose_foreign_keys_deleted_records: { key: organization_id }
  public.plans: reference # the same rows in every cell: checked, never moved
  public.schema_migrations: local # belongs to the cell
