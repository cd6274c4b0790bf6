import { z } from 'zod';

const name = z.string().min(1);
const names = z.union([name.transform((one) => [one]), z.array(name).min(1)], {
  error: 'expected a column, or a list of columns',
});

const pointerSchema = z.strictObject({
  column: names,
  table: name,
  /** The parent's columns. By default, those of the foreign key, or else the parent's primary key. */
  references: names.optional(),
});
export type Pointer = z.infer<typeof pointerSchema>;

const polymorphicSchema = z.strictObject({
  type: name,
  id: name,
  /** For each value of `type`, the parent table; or `none` where such rows are no organization's. */
  tables: z.record(name, name),
});

const owner = {
  key: name.optional(),
  via: pointerSchema.optional(),
  polymorphic: polymorphicSchema.optional(),
};

function exactlyOne(...keys: string[]): [(entry: Record<string, unknown>) => boolean, string] {
  return [
    (entry) => keys.filter((key) => entry[key]).length === 1,
    `expected exactly one of ${keys.join(', ')}`,
  ];
}

const ownerSchema = z.strictObject(owner).refine(...exactlyOne('key', 'via', 'polymorphic'));
export type Owner = z.infer<typeof ownerSchema>;

/** Links that no foreign key declares, to be checked as if one did. */
const refers = z.array(pointerSchema).optional();

const tenantSchema = z
  .strictObject({
    ...owner,
    /** The first of these whose columns are not null decides. */
    oneOf: z.array(ownerSchema).min(1).optional(),
    refers,
    /** An organization that has rows in such a table is not empty. */
    blocksDeletion: z.boolean().optional(),
    /** Columns that hold the id of a user. When that account is deleted, they get the ghost's. */
    authors: z.array(name).optional(),
    /** What signing in and out writes to the table, and so what a hold lets through. */
    signIn: z
      .strictObject({
        insert: z.boolean().default(false),
        delete: z.boolean().default(false),
        update: z.array(name).default([]),
      })
      .optional(),
  })
  .refine(...exactlyOne('key', 'via', 'polymorphic', 'oneOf'));
export type TenantEntry = z.infer<typeof tenantSchema>;

const wordSchema = z
  .string({ error: 'expected reference, shared, local, or an owner such as { key: COLUMN }' })
  .toLowerCase()
  .pipe(
    z.enum(
      ['reference', 'shared', 'local', 'undecided'],
      'expected reference, shared, local, or an owner such as { key: COLUMN }',
    ),
  );

export type TenancyEntry = TenantEntry | z.infer<typeof wordSchema>;

// Not a union, which would blur the mistakes within an entry into one.
const entrySchema = z.unknown().transform((entry, context): TenancyEntry => {
  const parsed = (typeof entry === 'object' && entry !== null ? tenantSchema : wordSchema).safeParse(entry);
  for (const issue of parsed.error?.issues ?? []) context.addIssue({ ...issue });
  return parsed.data ?? z.NEVER;
});

export const tenancySchema = z.strictObject({
  root: z.strictObject({ table: name, key: name, refers }),
  tables: z
    .record(name, entrySchema)
    .nullable()
    .transform((tables) => tables ?? {})
    .prefault({}),
});
export type Tenancy = z.infer<typeof tenancySchema>;
