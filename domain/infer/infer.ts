// Drafts a tenancy map from a catalog. It claims rows for a tenant, and leaves every other verdict to a person.
import { findNamed, findTable, type Column, type ForeignKey, type Table } from '../catalog';
import { Refusal } from '../errors';
import { identifies } from '../resolve';
import { areComparable, ID_TYPES } from '../schema';
import { Clues, idOf, pairsOf, primaryKeyOf, type Clue, type Pair } from './clues';
import { describePlaced, describeUndecided, type Guess } from './describe';
import { append, isBookkeeping, some, spell, wordsOf } from './names';
import { place, type Candidate, type Placements, type Polymorph } from './place';

/** One of GitLab's `db/docs` files. */
export interface TableDoc {
  table: string;
  /** The table that each column points at. */
  shardingKey: Record<string, string>;
}

export interface Draft {
  root: { table: string; key: string };
  guesses: Guess[];
}

/** The values of each type column that could be read. */
export type TypeValues = Map<Column, string[]>;

interface Findings {
  candidate: Candidate;
  /** What was seen, and not good enough to act on. */
  doubts: string[];
}

export class Inference {
  readonly #clues: Clues;
  readonly #tables: Table[];
  readonly #links: Map<Table, Clue[]>;
  readonly #referrers = new Map<Table, Table[]>();
  readonly #docs: Map<Table | undefined, TableDoc>;

  constructor(catalog: Table[], rootName: string, keyName?: string, docs: TableDoc[] = []) {
    const tables = catalog.filter(({ schema }) => schema !== 'cellwright');
    const root = findRoot(tables, rootName);
    this.#clues = new Clues(tables, root, findKey(root, keyName));
    this.#tables = tables.filter((table) => table !== root);
    this.#links = new Map(tables.map((table) => [table, this.#clues.of(table)]));
    this.#docs = new Map(docs.map((doc) => [findTable(tables, doc.table), doc]));
    for (const [table, links] of this.#links) {
      for (const target of new Set(links.map((link) => link.target)))
        if (target !== table) append(this.#referrers, target, table);
    }
  }

  /** The type columns whose values could change the draft. */
  typeColumns(): { table: Table; column: Column }[] {
    const { placed } = this.#place(new Map());
    return this.#tables
      .filter((table) => !placed.get(table)?.total)
      .flatMap((table) => pairsOf(table).map(({ type }) => ({ table, column: type })));
  }

  draft(values: TypeValues): Draft {
    const { findings, placed } = this.#place(values);
    const guesses = findings.map(({ candidate, doubts }): Guess => {
      const { table } = candidate;
      const links = this.#links.get(table)!;
      const allLinks = [...links, ...this.#clues.peopleOf(table, links)];
      const placement = placed.get(table);
      if (placement) return describePlaced(table, placement, allLinks, doubts);
      if (isBookkeeping(table) && links.length === 0)
        return { table: spell(table), entry: 'local', reasons: ["A migration tool's own."], warnings: [] };
      return describeUndecided(candidate, allLinks, this.#referrers.get(table) ?? [], placed, doubts);
    });
    return { root: { table: spell(this.#clues.root), key: spell(this.#clues.key) }, guesses };
  }

  #place(values: TypeValues): { findings: Findings[]; placed: Placements } {
    const findings = this.#tables.map((table) => this.#examine(table, values));
    const candidates = findings.map(({ candidate }) => candidate);
    return { findings, placed: place(this.#clues.root, candidates) };
  }

  #examine(table: Table, values: TypeValues): Findings {
    const doubts: string[] = [];
    const referredTo = this.#referrers.has(table);
    const sharding = this.#shardingKeys(table, doubts);
    if (sharding) return { candidate: { table, clues: sharding, referredTo }, doubts };

    const { key } = this.#clues;
    for (const column of table.columns) {
      if (this.#clues.isKeyName(column) && !areComparable(column, key))
        doubts.push(`${column.name} is named like a key, but is ${column.type}, not ${key.type}.`);
    }
    const usable = this.#links
      .get(table)!
      .filter((clue) => clue.target !== table && (clue.isKey || identifies(clue.target, clue.references)));
    const keys = usable.filter(({ isKey }) => isKey);
    const chosen = this.#chooseKey(keys);
    if (!chosen && keys.length > 0) {
      const names = keys.map(({ columns }) => columns[0]!.name).join(', ');
      doubts.push(`It points at the root with ${names}, which need not mean ownership; if so, use key.`);
    }
    const clues = usable.filter((clue) => !clue.isKey || clue === chosen);
    const polymorphs = pairsOf(table).flatMap(
      (pair) => this.#polymorph(table, pair, values.get(pair.type), doubts) ?? [],
    );
    const polymorph = polymorphs.find(({ unknown }) => unknown.length === 0) ?? polymorphs[0];
    return { candidate: { table, clues, polymorph, referredTo }, doubts };
  }

  /** Not an optional `default_organization_id`, nor one of `buyer_id` and `seller_id`. */
  #chooseKey(keys: Clue[]): Clue | undefined {
    const named = keys.filter(({ columns }) => this.#clues.isKeyName(columns[0]!));
    const required = keys.filter(({ notNull }) => notNull);
    const [only, rival] = required;
    return named.find(({ notNull }) => notNull) ?? named[0] ?? (rival ? undefined : only);
  }

  #shardingKeys(table: Table, doubts: string[]): Clue[] | undefined {
    const declared = Object.entries(this.#docs.get(table)?.shardingKey ?? {});
    if (declared.length === 0) return undefined;
    const { root, key, names } = this.#clues;
    const clues = declared.flatMap(([name, parent]) => {
      const column = findNamed(table.columns, name, (it) => it.name);
      const target = names.find(wordsOf(parent), root);
      const id = target && (idOf(target) ?? (target === root ? key : undefined));
      if (column && id && areComparable(column, id))
        return this.#clues.clue(table, [column], target, [id], 'sharding key');
      doubts.push(`Its sharding key, ${name} to ${parent}, does not fit this database.`);
      return [];
    });
    return clues.length === declared.length ? clues.filter(({ target }) => target !== table) : [];
  }

  #polymorph(
    table: Table,
    pair: Pair,
    values: string[] | undefined,
    doubts: string[],
  ): Polymorph | undefined {
    const parents = new Map<string, Table>();
    const seen = (values ?? []).map((value) => {
      // A class may be in a module that its table's name leaves out.
      const parent = [value, value.split(/::|[.\\]/).at(-1)!]
        .map((name) => this.#clues.names.find(wordsOf(name), table))
        .find((found) => found !== undefined);
      const id = parent && idOf(parent);
      const fits = id && id === primaryKeyOf(parent)[0] && ID_TYPES.includes(id.baseType);
      if (fits && parent !== table) parents.set(value, parent);
      return `${value} (${parent ? spell(parent) : 'no such table'})`;
    });
    const types = values ? seen.join(', ') || 'none yet' : 'too many, or not readable in time';
    doubts.push(`${pair.type.name} and ${pair.id.name} look polymorphic. Types: ${types}.`);
    const unknown = (values ?? []).filter((value) => !parents.has(value));
    return parents.size > 0 ? { ...pair, parents, unknown } : undefined;
  }
}

function findRoot(tables: Table[], name: string): Table {
  const namesakes = tables.filter((table) => findNamed([table], name, (it) => it.name));
  const root = findTable(tables, name) ?? (namesakes.length === 1 ? namesakes[0] : undefined);
  if (root) return root;
  if (namesakes.length > 0)
    throw new Refusal('invalid_request', `${name} could be ${some(namesakes)}; give --root as SCHEMA.TABLE.`);
  const likely = mostReferredTo(tables);
  const hint = likely.length > 0 ? ` Most foreign keys point at ${some(likely)}.` : '';
  const remedy = 'give --root the table with one row for each tenant';
  throw new Refusal('invalid_request', `There is no table ${name}; ${remedy}.${hint}`);
}

function mostReferredTo(tables: Table[]): Table[] {
  const keys = new Map<string, ForeignKey[]>();
  for (const key of tables.flatMap(({ foreignKeys }) => foreignKeys)) append(keys, key.parent, key);
  return tables
    .filter(({ sql }) => keys.has(sql))
    .toSorted((a, b) => keys.get(b.sql)!.length - keys.get(a.sql)!.length)
    .slice(0, 3);
}

function findKey(root: Table, name: string | undefined): Column {
  const key = name === undefined ? idOf(root) : findNamed(root.columns, name, (column) => column.name);
  if (key && ID_TYPES.includes(key.baseType)) return key;
  const missing = name === undefined ? 'no primary key of one column' : `no column ${name}`;
  const problem = key ? `${key.sql} of ${root.sql} is ${key.type}` : `${root.sql} has ${missing}`;
  throw new Refusal('invalid_request', `${problem}; name an integer, uuid or text column with --key.`);
}
