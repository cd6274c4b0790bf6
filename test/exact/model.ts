// A generated schema, and an account in memory of what its rows must be and whose they are.
import fc from 'fast-check';
import { escapeIdentifier as quote, escapeLiteral } from 'pg';
import { stringify } from 'yaml';
import type { Dump, Row } from './dump';

const ID_TYPES = {
  bigint: (n: number) => String(2n ** 53n + BigInt(n)),
  uuid: (n: number) => `abcdef00-0000-4000-8000-${String(n).padStart(12, '0')}`,
  text: (n: number) => `it's\\%s"${n}`,
};
type IdType = keyof typeof ID_TYPES;
const idType = fc.constantFrom<IdType>('bigint', 'uuid', 'text');
const pick = fc.nat(999);
const USERS = 12;

export const designs = fc.array(
  fc.record({
    idType,
    shape: fc.constantFrom('plain', 'composite', 'partitioned', 'keyless'),
    owners: fc.array(fc.record({ form: fc.constantFrom('key', 'via', 'via', 'polymorphic'), pick }), {
      minLength: 1,
      maxLength: 2,
    }),
  }),
  { minLength: 5, maxLength: 8 },
);
export const changes = fc.record({
  kind: fc.constantFrom(
    'insert',
    'insert',
    'twin',
    'edit',
    'reown',
    'reown',
    'rekey',
    'repartition',
    'delete',
  ),
  picks: fc.array(fc.noBias(pick), { minLength: 8, maxLength: 8 }),
});
type Value<A> = A extends fc.Arbitrary<infer T> ? T : never;
export type Change = Value<typeof changes>;

interface Table {
  name: string;
  sql: string;
  idType: IdType;
  shape: string;
  owners: { form: string; column: string; parents: Table[] }[];
}

const among = <T>(items: T[], n: number) => items[n % items.length]!;
const literal = (value: string | null) => (value === null ? 'null' : escapeLiteral(value));

export class Model {
  readonly tables: Table[] = [];
  readonly root: Table;
  rows: Dump = {};
  #serial = 100;

  constructor(rootType: IdType, tables: Value<typeof designs>, organizations: number) {
    this.root = { name: 'tenants', sql: 'public.tenants', idType: rootType, shape: 'plain', owners: [] };
    for (const [index, table] of tables.entries()) {
      const name = `Table ${index}`;
      const keyed = [this.root, ...this.tables.filter(({ shape }) => shape !== 'keyless')].reverse();
      const single = keyed.filter(({ shape }) => shape !== 'composite');
      const owners = table.owners.map(({ form, pick: n }, at) => ({
        form,
        column: among(['r', 'k', 'c', 'p', 'key', 'kind', 'old_owner'], index + at),
        parents:
          form === 'polymorphic'
            ? [...new Set([among(single, n), among(single, n + 1)])]
            : [form === 'key' ? this.root : among(keyed, n)],
      }));
      this.tables.push({ ...table, name, sql: `${index % 2 ? '"Other"' : 'public'}.${quote(name)}`, owners });
      this.rows[name] = [];
    }
    this.rows.tenants = Array.from({ length: organizations }, (_, n) => ({ id: ID_TYPES[rootType](n) }));
    this.rows.users = Array.from({ length: USERS }, (_, n) => ({
      id: String(n),
      boss: n % 3 ? String(n - 1) : null,
    }));
  }

  get schema() {
    const create = ({ sql, idType: type, shape, owners }: Table, index: number) => {
      const pointers = owners.map(({ form, column, parents }) => {
        return `${quote(column)} ${form === 'polymorphic' ? 'text' : parents[0]!.idType}, ${column}_2 text`;
      });
      const key = { plain: ', primary key (id)', keyless: '' }[shape] ?? ', primary key (id, part)';
      const table = `create table ${sql} (id ${type} not null, part text not null, body text, user_id int, ${pointers.join(', ')}${key})`;
      return shape === 'partitioned'
        ? `${table} partition by list (part); create table a${index} partition of ${sql} for values in ('a');
           create table b${index} partition of ${sql} default`
        : table;
    };
    return `create schema "Other"; create table tenants (id ${this.root.idType} primary key);
      create table users (id int primary key, boss int references users); ${this.tables.map(create).join(';')}`;
  }

  get tenancy() {
    const owner = ({ form, column, parents }: Table['owners'][number]) => {
      if (form === 'key') return { key: column };
      const { sql, shape } = parents[0]!;
      if (form === 'via')
        return { via: { column: shape === 'composite' ? [column, `${column}_2`] : column, table: sql } };
      const tables = Object.fromEntries(parents.map((parent) => [parent.name, parent.sql]));
      return { polymorphic: { type: `${column}_2`, id: column, tables: { ...tables, Nobody: 'none' } } };
    };
    const entry = ({ owners }: Table) => ({
      ...(owners.length > 1 ? { oneOf: owners.map(owner) } : owner(owners[0]!)),
      refers: [{ column: 'user_id', table: 'users' }],
    });
    const tables = Object.fromEntries(this.tables.map((table) => [table.sql, entry(table)]));
    return stringify({ root: { table: 'tenants', key: 'id' }, tables: { users: 'shared', ...tables } });
  }

  /** The organizations and users that the source starts with. */
  get seed() {
    return ['tenants', 'users'].flatMap((name) => this.rows[name]!.map((row) => insert(name, row))).join(';');
  }

  ownerOf(name: string, row: Row): string | null {
    if (name === 'tenants') return row.id!;
    for (const { form, column, parents } of this.tables.find((it) => it.name === name)?.owners ?? []) {
      const [id, second] = [row[column], row[`${column}_2`]];
      const parent = form === 'polymorphic' ? parents.find((it) => it.name === second) : parents[0];
      if (!id || !parent || (parent.shape === 'composite' && !second)) continue;
      if (form === 'key') return id;
      const above = this.rows[parent.name]!.find(
        (it) => it.id === id && (parent.shape !== 'composite' || it.part === second),
      );
      return above ? this.ownerOf(parent.name, above) : null;
    }
    return null;
  }

  /** A change's statement, and what to do to the model once the cell has acknowledged it. */
  plan({ kind, picks }: Change, table = among(this.tables, picks[0]!)) {
    const rows = this.rows[table.name]!;
    const id = ID_TYPES[table.idType](this.#serial++);
    const content = { body: among([null, '', `\t\\N ${id}`], picks[2]!), user_id: String(picks[3]! % USERS) };
    if (rows.length === 0 || kind === 'insert' || kind === 'twin') {
      const row =
        kind === 'twin' && table.shape === 'keyless' && rows.length > 0
          ? { ...among(rows, picks[1]!) }
          : { id, part: among(['a', 'b'], picks[1]!), ...content, ...this.#pointers(table, picks) };
      return { sql: insert(table.sql, row), apply: () => rows.push(row) };
    }

    const target = among(rows, picks[1]!);
    const where = `where id = ${literal(target.id!)}`;
    if (kind === 'delete') {
      const apply = () => (this.rows[table.name] = rows.filter((row) => row.id !== target.id));
      return { sql: `delete from ${table.sql} ${where}`, apply };
    }
    const values: Row = {
      edit: content,
      reown: this.#pointers(table, picks),
      rekey: { id },
      repartition: { part: target.part === 'a' ? 'b' : 'a' },
    }[kind];
    const set = Object.entries(values).map(([column, value]) => `${quote(column)} = ${literal(value)}`);
    const apply = () => rows.filter((row) => row.id === target.id).map((row) => Object.assign(row, values));
    return { sql: `update ${table.sql} set ${set.join(', ')} ${where}`, apply };
  }

  #pointers({ owners }: Table, picks: number[]): Row {
    const pairs = owners.flatMap(({ form, column, parents }, at) => {
      const [way, n] = [picks[4 + at]!, picks[6 + at]!];
      const parent = among(parents, way);
      const above: Row | undefined = way % 5 === 4 ? undefined : among(this.rows[parent.name]!, n);
      const type = way % 7 === 6 ? 'Nobody' : parent.name;
      return [
        [column, above?.id ?? null],
        [`${column}_2`, form === 'polymorphic' ? type : (above?.part ?? null)],
      ];
    });
    return Object.fromEntries(pairs);
  }
}

function insert(table: string, row: Row) {
  return `insert into ${table} (${Object.keys(row).map(quote).join(', ')}) values (${Object.values(row).map(literal).join(', ')})`;
}
