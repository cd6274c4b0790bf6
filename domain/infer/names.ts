// What names say about a schema, in any of the usual spellings.
import { singular } from 'pluralize';
import type { Column, Table } from '../catalog';

const BOOKKEEPING = new Set(
  `alembic_version ar_internal_metadata atlas_schema_revisions data_migrations databasechangelog
  databasechangeloglock diesel_schema_migrations django_migrations doctrine_migration_versions drizzle_migrations
  efmigrations_history flyway_schema_history goose_db_version gorp_migrations knex_migrations knex_migrations_lock
  kysely_migration kysely_migration_lock migrations mikro_orm_migrations pgmigrations phinxlog prisma_migrations
  schema_migrations schema_version seaql_migrations sequelize_meta sqlx_migrations typeorm_metadata`.split(
    /\s+/,
  ),
);

const MOST_NAMES = 5;

// Each costs dozens of patterns, and a schema has few words.
const singulars = new Map<string, string>();

/** `tenantId`, `TenantID` and `tenant_id` all give `tenant`, `id`. */
export function wordsOf(name: string): string[] {
  const spaced = name.replace(/([\p{Ll}\d])(\p{Lu})/gu, '$1 $2').toLowerCase();
  return spaced.match(/[\p{L}\d]+/gu) ?? [];
}

/** The same for a table, its model class, and the stem of a column that points at it. */
export function nounOf(words: string[]): string {
  return words.map((word) => singulars.get(word) ?? singulars.set(word, singular(word)).get(word)).join('');
}

/** The words before the last, if that is `suffix`. */
export function stemOf({ name }: Column, ...suffixes: string[]): string[] | undefined {
  const words = wordsOf(name);
  return words.length > 1 && suffixes.includes(words.at(-1)!) ? words.slice(0, -1) : undefined;
}

export function isBookkeeping({ name }: Table): boolean {
  return BOOKKEEPING.has(wordsOf(name).join('_'));
}

/** As the map spells it: bare, unless the reader would take part of it for quoting. */
export function spell(named: Table | Column): string {
  const bare = 'schema' in named ? `${named.schema}.${named.name}` : named.name;
  return bare.includes('"') ? named.sql : bare;
}

export function some(tables: Table[]): string {
  const names = [...new Set(tables)].map(spell);
  const rest = names.length - MOST_NAMES;
  return names.slice(0, MOST_NAMES).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

export function append<K, V>(lists: Map<K, V[]>, key: K, value: V): void {
  if (!lists.get(key)?.push(value)) lists.set(key, [value]);
}

export class TableNames {
  readonly #byNoun = new Map<string, Table[]>();

  constructor(tables: Table[]) {
    for (const table of tables) append(this.#byNoun, nounOf(wordsOf(table.name)), table);
  }

  /**
   * The one fitting table that `from` could mean by these words. For `run`, `v1_events_olap` means
   * `v1_runs_olap` if there is one, and otherwise could mean `v1_runs` or `runs`.
   */
  find(words: string[], from: Table, fits: (table: Table) => boolean = () => true): Table | undefined {
    const own = wordsOf(from.name);
    const prefixes = own.slice(1).map((_, at) => own.slice(0, at + 1));
    const named = (...parts: string[]): Table[] => (this.#byNoun.get(nounOf(parts)) ?? []).filter(fits);
    const relatives = (...suffix: string[]): Table[] =>
      prefixes.flatMap((prefix) => named(...prefix, ...words, ...suffix)).filter((table) => table !== from);
    const siblings = relatives(...own.slice(-1));
    const found = siblings.length > 0 ? siblings : [...named(...words), ...relatives()];
    const near = found.filter((table) => table.schema === from.schema);
    const [only, rival] = near.length > 0 ? near : found;
    return rival ? undefined : only;
  }
}
