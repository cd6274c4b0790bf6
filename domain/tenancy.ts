import { z } from 'zod';

const name = z.string().min(1);

const viaSchema = z.strictObject({
  column: name,
  table: name,
  /** The parent's column. By default, that of the foreign key, or else the parent's primary key. */
  references: name.optional(),
});

/** An organization that has rows in such a table is not empty. */
const blocksDeletion = z.boolean().optional();

/** What signing in and out writes to a table, and so what a hold lets through. */
const signIn = z
  .strictObject({
    insert: z.boolean().default(false),
    delete: z.boolean().default(false),
    update: z.array(name).default([]),
  })
  .optional();

const entrySchema = z.union(
  [
    z.literal('reference'),
    z.literal('local'),
    z.strictObject({ key: name, blocksDeletion, signIn }),
    z.strictObject({ via: viaSchema, blocksDeletion, signIn }),
  ],
  { error: 'expected reference, local, { key: COLUMN } or { via: { column: COLUMN, table: PARENT } }' },
);
export type TenancyEntry = z.infer<typeof entrySchema>;

export const tenancySchema = z.strictObject({
  root: z.strictObject({ table: name, key: name }),
  tables: z
    .record(name, entrySchema)
    .nullable()
    .transform((tables) => tables ?? {})
    .prefault({}),
});
export type Tenancy = z.infer<typeof tenancySchema>;
