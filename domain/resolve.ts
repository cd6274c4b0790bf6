// Lays a tenancy map over a cell's catalog.
import {
  columnOf,
  findNamed,
  findTable,
  isApplications,
  type Column,
  type ForeignKey,
  type Table,
} from './catalog';
import { REGISTRY_TABLES } from './registry/tenancy';
import {
  areComparable,
  ID_TYPES,
  INTEGERS,
  ownerColumns,
  TEXTS,
  type Link,
  type Schema,
  type TenantTable,
} from './schema';
import type { Owner, Pointer, Tenancy, TenancyEntry, TenantEntry } from './tenancy';

const SMALL_TYPES = [...INTEGERS, 'uuid', 'date', 'timestamp with time zone', 'timestamp without time zone'];

class MapProblem extends Error {}

export function resolveSchema(tenancy: Tenancy, catalog: Table[]): Schema {
  return new Resolver(tenancy, catalog).schema();
}

class Resolver {
  readonly #problems: string[] = [];
  readonly #entries = new Map<Table, { at: string; entry: TenancyEntry }>();
  /** In the order resolved. Null marks a table whose problem has been reported. */
  readonly #resolved = new Map<Table, TenantTable | null>();

  constructor(
    { root, tables }: Tenancy,
    private readonly catalog: Table[],
  ) {
    this.#enter('root', root.table, { key: root.key, refers: root.refers });
    for (const [name, entry] of Object.entries(tables)) this.#enter(`tables.${name}`, name, entry);
    // They are missing until the cell's first install has migrated it.
    for (const [name, entry] of Object.entries(REGISTRY_TABLES))
      if (findTable(catalog, name)) this.#enter('registry', name, entry);
    for (const table of catalog) {
      if (this.#entries.has(table) || !isApplications(table)) continue;
      this.#problems.push(
        `tables: ${table.sql} is not in the map; add it with key, via, reference, shared or local.`,
      );
    }
  }

  schema(): Schema {
    for (const table of this.#entries.keys()) this.#resolve(table, []);
    return {
      tables: [...this.#resolved.values()].filter((table) => table !== null),
      shared: this.catalog.filter((table) => this.#entries.get(table)?.entry === 'shared'),
      catalog: this.catalog.map((table) => this.#resolved.get(table) ?? table),
      problems: this.#problems,
    };
  }

  #enter(at: string, name: string, entry: TenancyEntry): void {
    const table = findTable(this.catalog, name);
    const earlier = table && this.#entries.get(table);
    if (!table)
      this.#problems.push(`${at}: there is no table ${name}; correct the name or remove the entry.`);
    else if (earlier)
      this.#problems.push(`${at}: ${table.sql} is already mapped at ${earlier.at}; remove one.`);
    else this.#entries.set(table, { at, entry });
    if (entry === 'undecided')
      this.#problems.push(`${at}: is undecided; give it an owner, or reference, shared or local.`);
  }

  #resolve(table: Table, descendants: Table[]): TenantTable | null {
    const mapped = this.#entries.get(table);
    if (!mapped || typeof mapped.entry === 'string') return null;
    if (!this.#resolved.has(table)) {
      try {
        this.#resolved.set(table, this.#tenantTable(table, mapped.entry, [...descendants, table]));
      } catch (error) {
        if (!(error instanceof MapProblem)) throw error;
        this.#resolved.set(table, null);
        this.#problems.push(`${mapped.at}: ${error.message}`);
      }
    }
    return this.#resolved.get(table) ?? null;
  }

  #tenantTable(table: Table, entry: TenantEntry, chain: Table[]): TenantTable | null {
    const { oneOf, refers = [], blocksDeletion = false, authors = [], signIn } = entry;
    const owners = oneOf ?? [entry];
    const found = owners.flatMap((owner) => this.#links(table, owner, chain));
    if (found.length === 0) throw new MapProblem('no type names a table; map the table as local instead.');
    const links = found.filter((link) => link !== null);
    const [only, ...others] = links;
    const tenant = {
      ...table,
      ...keyOf(table, links),
      links,
      idColumn: others.length === 0 && !only?.parent ? only?.columns[0] : undefined,
      knownTypes: owners.flatMap(({ polymorphic }) =>
        polymorphic
          ? { column: namedColumn(table, polymorphic.type), values: Object.keys(polymorphic.tables) }
          : [],
      ),
      foreignKeys: [...table.foreignKeys, ...refers.map((pointer) => this.#declaredKey(table, pointer))],
      parentColumns: [],
      blocksDeletion,
      authors: authors.map((name) => authorColumn(table, name, links)),
      signIn: signIn && { ...signIn, update: signIn.update.map((name) => namedColumn(table, name)) },
    };
    return links.length === found.length ? tenant : null;
  }

  #links(table: Table, { key, via, polymorphic }: Owner, chain: Table[]): (Link | null)[] {
    if (via) return [this.#via(table, via, chain)];
    if (!polymorphic) return [{ columns: [idColumn(table, key ?? '')] }];
    const column = namedColumn(table, polymorphic.type);
    return Object.entries(polymorphic.tables)
      .filter(([, parent]) => parent !== 'none')
      .map(([value, parent]) => {
        const link = this.#via(
          table,
          { column: [polymorphic.id], table: parent },
          chain,
          `map ${value} to none`,
        );
        return link && { ...link, when: { column, value } };
      });
  }

  #via(table: Table, pointer: Pointer, chain: Table[], remedy = 'choose a parent that does'): Link | null {
    const { columns, target, references } = this.#follow(table, pointer);
    if (chain.includes(target))
      throw new MapProblem(`its via chain loops at ${target.sql}; end it at a key.`);
    const entry = this.#entries.get(target)?.entry;
    if (typeof entry === 'string' && entry !== 'undecided') {
      throw new MapProblem(`${target.sql} belongs to no organization; ${remedy}.`);
    }
    if (!identifies(target, references)) {
      const spelled = references.map(({ sql }) => sql).join(', ');
      throw new MapProblem(
        `${spelled} of ${target.sql} is not unique; set via.references to a column that is.`,
      );
    }
    // Text may hold a number or a UUID, as a polymorphic id often does.
    const fit = (a: Column, b: Column): boolean =>
      areComparable(a, b) || [a, b].every(({ baseType }) => ID_TYPES.includes(baseType));
    requireFit(columns, references, fit);

    const parent = this.#resolve(target, chain);
    if (parent) parent.parentColumns = [...new Set([...parent.parentColumns, ...references])];
    return parent && { columns, parent: { table: parent, columns: references } };
  }

  #declaredKey(table: Table, pointer: Pointer): ForeignKey {
    const { columns, target, references } = this.#follow(table, pointer);
    requireFit(columns, references, areComparable);
    return { name: 'refers', columns: namesOf(columns), parent: target.sql, references: namesOf(references) };
  }

  #follow(table: Table, pointer: Pointer): { columns: Column[]; target: Table; references: Column[] } {
    const columns = pointer.column.map((name) => namedColumn(table, name));
    const target = findTable(this.catalog, pointer.table);
    if (!target) throw new MapProblem(`there is no table ${pointer.table}; correct the parent's name.`);
    const foreignKey = table.foreignKeys.find(
      (key) => key.parent === target.sql && key.columns.join() === namesOf(columns).join(),
    );
    const primaryKey = target.indexes.find((index) => index.primary)?.columns;
    // A partitioned table's key must include the partition's, which a pointer to it often leaves out.
    const leading = target.partitioned ? primaryKey?.slice(0, columns.length) : primaryKey;
    const names = pointer.references ?? foreignKey?.references ?? leading;
    if (names?.length !== columns.length) {
      throw new MapProblem(
        `say which ${columns.length} column(s) of ${target.sql} it points at, with references.`,
      );
    }
    return { columns, target, references: names.map((name) => namedColumn(target, name)) };
  }
}

const namesOf = (columns: Column[]): string[] => columns.map(({ name }) => name);

function namedColumn(table: Table, typed: string): Column {
  const column = findNamed(table.columns, typed, ({ name }) => name);
  if (!column) throw new MapProblem(`${table.sql} has no column ${typed}; correct the name.`);
  return column;
}

function idColumn(table: Table, typed: string): Column {
  const column = namedColumn(table, typed);
  if (ID_TYPES.includes(column.baseType)) return column;
  throw new MapProblem(`${column.sql} is ${column.type}; name a column of an integer, uuid or text type.`);
}

function authorColumn(table: Table, typed: string, links: Link[]): Column {
  const column = namedColumn(table, typed);
  if (ownerColumns({ links }).includes(column))
    throw new MapProblem(`${column.sql} says whose a row is, so it cannot be among the authors.`);
  if ([...INTEGERS, ...TEXTS].includes(column.baseType)) return column;
  throw new MapProblem(`${column.sql} is ${column.type} and cannot hold a user's id; name another column.`);
}

function requireFit(columns: Column[], references: Column[], fit: (a: Column, b: Column) => boolean): void {
  for (const [index, column] of columns.entries()) {
    const other = references[index]!;
    if (!fit(column, other))
      throw new MapProblem(
        `${column.sql} is ${column.type} and cannot point at ${other.type}; name another column.`,
      );
  }
}

export function identifies(table: Table, columns: Column[]): boolean {
  const names = namesOf(columns);
  return table.indexes.some(({ unique, columns: indexed }) => {
    const needed = table.partitioned
      ? indexed.filter((name, at) => at === 0 || !table.partitionKey.includes(name))
      : indexed;
    return unique && needed.every((name) => names.includes(name));
  });
}

function keyOf(table: Table, links: Link[]): Pick<TenantTable, 'key' | 'keyIsIndexed' | 'keyIsUnique'> {
  const unique = table.indexes
    .toSorted((a, b) => Number(b.primary) - Number(a.primary))
    .filter((index) => index.unique)
    .map((index) => index.columns.map((name) => columnOf(table, name)))
    // The change log is JSON, in which a jsonb key of null could not be told from none.
    .find((columns) => columns.every((column) => column.notNull && column.baseType !== 'jsonb'));
  if (unique) return { key: unique, keyIsIndexed: true, keyIsUnique: true };

  // With one link, its columns are never null in a row that has an owner.
  const owning = ownerColumns({ links });
  const key = table.columns.filter((column) =>
    owning.includes(column)
      ? column.notNull || links.length === 1
      : column.notNull && SMALL_TYPES.includes(column.baseType),
  );
  const selective = namesOf(
    key.filter((column) => !links.some((link) => !link.parent && link.columns[0] === column)),
  );
  const keyIsIndexed = table.indexes.some((index) => selective.includes(index.columns[0] ?? ''));
  return { key, keyIsIndexed, keyIsUnique: false };
}
