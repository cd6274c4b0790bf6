import { z } from 'zod';

export const pageQuery = {
  limit: z.coerce.number().int().min(1).max(1000).default(100),
  cursor: z
    .string()
    .regex(/^\d{1,18}$/, 'expected the nextCursor of an earlier page')
    .optional(),
};

export interface Page<Item> {
  items: Item[];
  nextCursor: string | null;
}

export function pageOf<Item>(item: z.ZodType<Item>): z.ZodType<Page<Item>> {
  return z.object({ items: z.array(item), nextCursor: z.string().nullable() });
}

/** Asks for one row more than a page, to learn whether another page follows. */
export async function paginate<Row, Item>(
  limit: number,
  fetch: (limit: number) => Promise<Row[]>,
  cursorOf: (row: Row) => string | number,
  show: (row: Row) => Item,
): Promise<Page<Item>> {
  const rows = await fetch(limit + 1);
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    items: rows.slice(0, limit).map(show),
    nextCursor: last === undefined ? null : String(cursorOf(last)),
  };
}

export function pageById<Item extends { id: number }>(
  limit: number,
  fetch: (limit: number) => Promise<Item[]>,
): Promise<Page<Item>> {
  return paginate(
    limit,
    fetch,
    ({ id }) => id,
    (item) => item,
  );
}
