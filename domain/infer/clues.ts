// Everything about a table that could say whose its rows are.
import { columnOf, type Column, type Table } from '../catalog';
import { identifies } from '../resolve';
import { areComparable, ID_TYPES, TEXTS } from '../schema';
import { append, nounOf, stemOf, TableNames, wordsOf } from './names';

export interface Clue {
  columns: Column[];
  target: Table;
  references: Column[];
  source: 'sharding key' | 'foreign key' | 'name';
  /** It holds the organization's id itself. */
  isKey: boolean;
  notNull: boolean;
  indexed: boolean;
}

export interface Pair {
  type: Column;
  id: Column;
}

const USUAL_KEYS = ['tenant', 'organization', 'organisation', 'org'];
/** The last word of a column that names a person, as in `actor_id` and `created_by_id`. */
const ROLES = 'by actor approver assignee author creator editor inviter reporter reviewer uploader'.split(
  ' ',
);

export function primaryKeyOf(table: Table): Column[] {
  return table.indexes.find(({ primary }) => primary)?.columns.map((name) => columnOf(table, name)) ?? [];
}

/** The column by which a lone id finds a row. */
export function idOf(table: Table): Column | undefined {
  const candidates = [...primaryKeyOf(table).slice(0, 1), ...table.columns.filter(isNamedId)];
  return candidates.find((column) => identifies(table, [column]));
}

const isNamedId = ({ name }: Column): boolean => name.toLowerCase() === 'id';

export function isIndexed(table: Table, columns: Column[]): boolean {
  return table.indexes.some((index) => columns.some(({ name }) => name === index.columns[0]));
}

/** Columns such as `record_type` and `record_id`, where no foreign key says what the id is. */
export function pairsOf(table: Table): Pair[] {
  return table.columns.flatMap((type) => {
    const stem = stemOf(type, 'type')?.join();
    if (!stem || !(TEXTS.includes(type.baseType) || type.enumLabels.length > 0)) return [];
    const id = table.columns.find((column) => stemOf(column, 'id')?.join() === stem);
    const free = id && !table.foreignKeys.some(({ columns }) => columns.includes(id.name));
    return free && ID_TYPES.includes(id.baseType) ? { type, id } : [];
  });
}

/** How a column such as `run_id` would point at a table, with `tenant_id` or `run_started_at` if its key has more. */
function match(
  table: Table,
  column: Column,
  target: Table,
): Pick<Clue, 'columns' | 'references'> | undefined {
  const stem = stemOf(column, 'id')!.join('');
  const named = (name: string): Column | undefined => table.columns.find((it) => flat(it.name) === name);
  const id = idOf(target);
  const primaryKey = primaryKeyOf(target);
  const references = id ? [id] : primaryKey;
  const own = id ?? primaryKey.find(isNamedId);
  // A key such as `settings.project_id` is borrowed from another table.
  if (!own || (stemOf(own, 'id') && flat(own.name) !== flat(column.name))) return undefined;
  const columns = references.flatMap((part) =>
    part === own
      ? column
      : (named(stem + flat(part.name)) ?? (stemOf(part, 'id') && named(flat(part.name))) ?? []),
  );
  const fits =
    columns.length === references.length && columns.every((part, at) => areComparable(part, references[at]!));
  return fits ? { columns, references } : undefined;
}

export class Clues {
  readonly names: TableNames;
  readonly #bySql: Map<string, Table>;
  readonly #keyNames: Set<string>;

  constructor(
    tables: Table[],
    readonly root: Table,
    readonly key: Column,
  ) {
    this.names = new TableNames(tables);
    this.#bySql = new Map(tables.map((table) => [table.sql, table]));
    // A usual name means something else if another table has it, or if the root itself points at one.
    const usual = USUAL_KEYS.filter(
      (noun) =>
        !this.names.find([noun], root) &&
        !root.columns.some((column) => column !== key && stemOf(column, 'id')?.join() === noun),
    );
    const nouns = [nounOf(wordsOf(root.name)), ...usual];
    this.#keyNames = new Set([
      ...nouns.flatMap((noun) => [`${noun}id`, noun + flat(key.name)]),
      ...(stemOf(key, 'id') ? [flat(key.name)] : []),
      ...this.#customaryKey(tables),
    ]);
  }

  isKeyName({ name }: Column): boolean {
    return this.#keyNames.has(flat(name));
  }

  of(table: Table): Clue[] {
    const declared = table.foreignKeys.flatMap(({ columns, parent, references }) => {
      const target = this.#bySql.get(parent);
      if (!target) return [];
      const from = columns.map((name) => columnOf(table, name));
      const to = references.map((name) => columnOf(target, name));
      return this.clue(table, from, target, to, 'foreign key');
    });
    const explained = new Set(pairsOf(table).map(({ id }) => id));
    for (const { columns } of declared) {
      // Within a composite foreign key, a tenant's id is still the tenant's id.
      for (const column of columns)
        if (columns.length === 1 || !this.isKeyName(column)) explained.add(column);
    }
    const others = table.columns.filter((column) => !explained.has(column));
    return [...declared, ...others.flatMap((column) => this.#byName(table, column) ?? [])];
  }

  /** Columns such as `actor_id` that probably hold a user's id. They never say whose a row is. */
  peopleOf(table: Table, links: Clue[]): Clue[] {
    const users = this.names.find(['user'], this.root);
    const id = users && idOf(users);
    if (!id || users === this.root) return [];
    const explained = [...links.flatMap(({ columns }) => columns), ...pairsOf(table).map((pair) => pair.id)];
    return table.columns
      .filter((column) => namesPerson(column) && !explained.includes(column) && areComparable(column, id))
      .map((column) => this.clue(table, [column], users, [id], 'name'));
  }

  clue(table: Table, columns: Column[], target: Table, references: Column[], source: Clue['source']): Clue {
    return {
      columns,
      target,
      references,
      source,
      isKey: references.length === 1 && references[0] === this.key && ID_TYPES.includes(columns[0]!.baseType),
      notNull: columns.every(({ notNull }) => notNull),
      indexed: isIndexed(table, columns),
    };
  }

  #byName(table: Table, column: Column): Clue | undefined {
    if (this.isKeyName(column)) {
      const fits = areComparable(column, this.key);
      return fits ? this.clue(table, [column], this.root, [this.key], 'name') : undefined;
    }
    const stem = stemOf(column, 'id');
    const target = stem && this.names.find(stem, table, (it) => !!match(table, column, it));
    const found = target && target !== table && match(table, column, target);
    return found ? this.clue(table, found.columns, target, found.references, 'name') : undefined;
  }

  /** What most tables call their foreign key to the root, such as `team_id` for `app_team`. */
  #customaryKey(tables: Table[]): string[] {
    const uses = new Map<string, Table[]>();
    for (const table of tables) {
      for (const { columns, parent, references } of table.foreignKeys) {
        if (parent === this.root.sql && references.join() === this.key.name)
          append(uses, flat(columns[0]!), table);
      }
    }
    const [most] = [...uses].toSorted(([, a], [, b]) => b.length - a.length);
    return most && most[1].length > 1 && most[0] !== 'id' ? [most[0]] : [];
  }
}

function namesPerson(column: Column): boolean {
  // A `created_by` of text is as likely to hold a name.
  const words = stemOf(column, 'id') ?? (TEXTS.includes(column.baseType) ? [] : wordsOf(column.name));
  return ROLES.includes(words.at(-1) ?? '');
}

const flat = (name: string): string => wordsOf(name).join('');
