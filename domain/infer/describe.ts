// Turns placements into entries of the map, each with what a person needs to review it.
import type { Column, Table } from '../catalog';
import { isIndexed, primaryKeyOf, type Clue } from './clues';
import { some, spell } from './names';
import { ownerlessTypes, type Candidate, type Placement, type Placements, type Polymorph } from './place';

export interface Guess {
  table: string;
  /** As it is written in the map. */
  entry: 'local' | 'undecided' | object;
  reasons: string[];
  warnings: string[];
  /** An entry that could replace `undecided`. */
  proposal?: object;
}

export function describePlaced(table: Table, placement: Placement, links: Clue[], doubts: string[]): Guess {
  const { owners, total } = placement;
  const entries = owners.map(ownerEntry);
  const refers = links.filter((link) => isLoose(link) && !isOwner(link, placement));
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
  { table, polymorph }: Candidate,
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
  const proposal = polymorph && propose(polymorph, links, placed);
  const suggest = (): string => {
    if (proposal)
      return "the entry below, if each type marked none is no tenant's: such rows are never moved or erased";
    if (optional)
      return `via ${listed(optional.columns)} to ${spell(optional.target)} if that optional link means ownership, else shared`;
    if (referrers.some((referrer) => placed.has(referrer)))
      return 'shared if a move should copy the rows it needs, as with users, or reference if every cell already has them, as with plans';
    if (doubts.length > 0) return 'an owner from the columns above, or local if it holds no tenant data';
    if (targets.length > 0)
      return 'via, if you give one of those an owner; else local, and its rows stay behind even when a shared row that they refer to is copied';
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
    proposal,
  };
}

/** The entry of a polymorphic table in which only some types lead to a tenant. */
function propose(polymorph: Polymorph, links: Clue[], placed: Placements): object | undefined {
  if (![...polymorph.parents.values()].some((parent) => placed.has(parent))) return undefined;
  const refers = links.filter(isLoose);
  return {
    ...polymorphicEntry(polymorph, ownerlessTypes(polymorph, placed)),
    ...(refers.length > 0 && { refers: refers.map(pointer) }),
  };
}

const isLoose = ({ source, isKey }: Clue): boolean => source === 'name' && !isKey;

function isOwner({ columns }: Clue, { owners }: Placement): boolean {
  return owners.some((owner) => 'target' in owner && listed(owner.columns) === listed(columns));
}

function ownerEntry(owner: Clue | Polymorph): object {
  if ('target' in owner) return owner.isKey ? { key: spell(owner.columns[0]!) } : { via: pointer(owner) };
  return polymorphicEntry(owner, []);
}

function polymorphicEntry({ type, id, parents }: Polymorph, ownerless: string[]): object {
  const tables = Object.fromEntries([
    ...[...parents].map(([value, parent]) => [value, spell(parent)]),
    ...ownerless.map((value) => [value, 'none']),
  ]);
  return { polymorphic: { type: spell(type), id: spell(id), tables } };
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
