// Turns placements into entries of the map, each with what a person needs to review it.
import type { Column, Table } from '../catalog';
import { isIndexed, primaryKeyOf, type Clue } from './clues';
import { spell } from './names';
import type { Placement, Placements, Polymorph } from './place';

export interface Guess {
  table: string;
  /** As it is written in the map. */
  entry: 'local' | 'undecided' | object;
  reasons: string[];
  warnings: string[];
}

const MOST_NAMES = 5;

export function describePlaced(table: Table, placement: Placement, links: Clue[], doubts: string[]): Guess {
  const { owners, total } = placement;
  const entries = owners.map(ownerEntry);
  const refers = links.filter((link) => link.source === 'name' && !link.isKey && !isOwner(link, placement));
  const reasons = [
    `By ${owners.map(reasonFor).join(', else by ')}.`,
    ...(refers.length > 0 ? ['What it refers to is guessed from column names.'] : []),
    ...(table.partitioned ? ['This covers all of its partitions.'] : []),
    ...(total ? [] : doubts),
  ];
  const columns = owners.map((owner) => ('target' in owner ? owner.columns : [owner.type, owner.id]));
  const optional = columns.every((link) => link.some(({ notNull }) => !notNull));
  const orphan = optional ? `with no ${columns.map(listed).join(' and no ')}` : 'whose parent has no owner';
  const warnings = [
    ...(total ? [] : [`a row ${orphan} is nobody's: a move leaves it behind, and an erasure misses it.`]),
    ...columns
      .filter((link) => !isIndexed(table, link))
      .map((link) => `no index starts with ${listed(link)}.`),
  ];
  const entry = {
    ...(entries.length > 1 ? { oneOf: entries } : entries[0]),
    ...(refers.length > 0 && { refers: refers.map(pointer) }),
  };
  return { table: spell(table), entry, reasons, warnings };
}

export function describeUndecided(
  table: Table,
  links: Clue[],
  referrers: Table[],
  placed: Placements,
  doubts: string[],
): Guess {
  const outward = links.filter(({ target, isKey }) => target !== table && !isKey);
  const optional = outward.find(({ target, notNull }) => placed.has(target) && !notNull);
  const targets = outward.map(({ target }) => target);
  const reasons = [
    ...doubts,
    ...(targets.length > 0 ? [`It refers to ${some(targets)}.`] : []),
    ...(referrers.length > 0 ? [`It is referred to by ${some(referrers)}.`] : []),
  ];
  const suggest = (): string => {
    if (optional)
      return `via ${listed(optional.columns)} to ${spell(optional.target)} if that optional link means ownership, else shared`;
    if (referrers.some((referrer) => placed.has(referrer)))
      return 'shared if tenants have these rows in common, or reference if every cell has the same';
    if (doubts.length > 0) return 'an owner from the columns above, or local if it holds no tenant data';
    if (targets.length > 0) return 'decide the tables that it refers to first';
    return 'local or reference if it holds no tenant data, else add a column that names the owner';
  };
  return {
    table: spell(table),
    entry: 'undecided',
    reasons: [
      ...(reasons.length > 0 ? reasons : ['Nothing links it to another table.']),
      `Suggestion: ${suggest()}.`,
    ],
    warnings: [],
  };
}

function isOwner({ columns }: Clue, { owners }: Placement): boolean {
  return owners.some((owner) => 'target' in owner && listed(owner.columns) === listed(columns));
}

function ownerEntry(owner: Clue | Polymorph): object {
  if ('target' in owner) return owner.isKey ? { key: spell(owner.columns[0]!) } : { via: pointer(owner) };
  const tables = Object.fromEntries([...owner.parents].map(([value, parent]) => [value, spell(parent)]));
  return { polymorphic: { type: spell(owner.type), id: spell(owner.id), tables } };
}

function pointer({ columns, target, references }: Clue): object {
  const oneOrList = (list: Column[]): string | string[] =>
    list.length > 1 ? list.map(spell) : spell(list[0]!);
  const implied = listed(references) === listed(primaryKeyOf(target));
  return {
    column: oneOrList(columns),
    table: spell(target),
    ...(!implied && { references: oneOrList(references) }),
  };
}

function reasonFor(owner: Clue | Polymorph): string {
  if (!('target' in owner)) return `the values now in ${owner.type.name}`;
  return `the ${owner.source} ${listed(owner.columns)}`;
}

function listed(columns: Column[]): string {
  return columns.map(({ name }) => name).join(', ');
}

function some(tables: Table[]): string {
  const names = [...new Set(tables)].map(spell);
  const rest = names.length - MOST_NAMES;
  return names.slice(0, MOST_NAMES).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}
