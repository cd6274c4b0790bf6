// Gives tables an owner, working outwards from the root. The surest links go first, so no chain can loop.
import type { Table } from '../catalog';
import type { Clue, Pair } from './clues';

export interface Polymorph extends Pair {
  parents: Map<string, Table>;
  /** The values that name no table. */
  unknown: string[];
}

export interface Candidate {
  table: Table;
  clues: Clue[];
  polymorph?: Polymorph;
  /** Whether other tables point at it, which they would also do if it were shared. */
  referredTo: boolean;
}

export interface Placement {
  /** In the order in which they decide. */
  owners: (Clue | Polymorph)[];
  /** Every row is sure to have an owner. */
  total: boolean;
}

export type Placements = Map<Table, Placement>;
type Rule = (candidate: Candidate, placed: Placements) => Placement | undefined;

const RANKS = [3, 4, 5, 6, 7];

/** Lower is better. Every key ranks 3 or lower. */
function rank({ isKey, source, indexed }: Clue): number {
  return (isKey ? 0 : 4) + (source === 'name' ? 2 : 0) + (indexed ? 0 : 1);
}

const byRank = (a: Clue, b: Clue): number => rank(a) - rank(b);

function requiredLink(worst: number): Rule {
  return ({ clues }, placed) => {
    const [best] = clues.filter((clue) => clue.notNull && placed.get(clue.target)?.total).toSorted(byRank);
    return best && rank(best) <= worst ? { owners: [best], total: true } : undefined;
  };
}

const optionalLinks: Rule = ({ clues, polymorph, referredTo }, placed) => {
  const isTotal = (table: Table): boolean => placed.get(table)?.total === true;
  const isRequired = (owner: Clue | Polymorph): boolean =>
    'target' in owner ? owner.notNull : owner.type.notNull && owner.id.notNull;
  const links = clues.filter(({ target }) => placed.has(target)).toSorted(byRank);
  const typed = polymorph && ownerlessTypes(polymorph, placed).length === 0 ? [polymorph] : [];
  const all = [
    ...links.filter(({ target }) => isTotal(target)),
    ...typed,
    ...links.filter(({ target }) => !isTotal(target)),
  ];
  const last = all.findIndex(isRequired);
  const owners = last < 0 ? all : all.slice(0, last + 1);
  // Global users with an optional last_project_id look just like this.
  const mayBeShared =
    referredTo && last < 0 && links.length === 1 && !links[0]!.isKey && links[0]!.source !== 'sharding key';
  if (owners.length === 0 || mayBeShared) return undefined;
  return { owners, total: last >= 0 && owners.flatMap(parentsOf).every(isTotal) };
};

export function ownerlessTypes({ parents, unknown }: Polymorph, placed: Placements): string[] {
  return [...[...parents].flatMap(([value, parent]) => (placed.has(parent) ? [] : value)), ...unknown];
}

function parentsOf(owner: Clue | Polymorph): Table[] {
  return 'target' in owner ? [owner.target] : [...owner.parents.values()];
}

/** A key that is sometimes null still decides where it is set. */
function withOptionalKey({ clues }: Candidate, placement: Placement): Placement {
  const key = clues.find(({ isKey }) => isKey);
  if (!key || placement.owners.includes(key)) return placement;
  return { ...placement, owners: [key, ...placement.owners] };
}

export function place(root: Table, candidates: Candidate[]): Placements {
  const placed: Placements = new Map([[root, { owners: [], total: true }]]);
  let waiting = candidates;
  for (;;) {
    const round = nextRound(waiting, placed);
    if (round.size === 0) return placed;
    for (const [candidate, placement] of round)
      placed.set(candidate.table, withOptionalKey(candidate, placement));
    waiting = waiting.filter((candidate) => !round.has(candidate));
  }
}

function nextRound(waiting: Candidate[], placed: Placements): Map<Candidate, Placement> {
  for (const worst of RANKS) {
    const sure = placeable(waiting, placed, requiredLink(worst));
    if (sure.length > 0) return new Map(sure);
  }

  // A table waits for those of its parents that can still be placed, or it would miss their rows.
  const ready = placeable(waiting, placed, optionalLinks);
  const reachable = reach(waiting, placed, ready);
  const settled = ready.filter(([candidate]) => !targetsOf(candidate).some((table) => reachable.has(table)));
  // In a cycle, one has to go first.
  const referredTo = ready.filter(([candidate]) => candidate.referredTo);
  return new Map(settled.length > 0 ? settled : (referredTo.length > 0 ? referredTo : ready).slice(0, 1));
}

function targetsOf({ clues, polymorph }: Candidate): Table[] {
  return [...clues, ...(polymorph ? [polymorph] : [])].flatMap(parentsOf);
}

/** The tables that are ready, and those that would be once these were placed. */
function reach(waiting: Candidate[], placed: Placements, ready: [Candidate, Placement][]): Set<Table> {
  const future = new Map(placed);
  const reachable = new Set<Table>();
  for (let next = ready; next.length > 0;) {
    for (const [{ table }, placement] of next) {
      future.set(table, placement);
      reachable.add(table);
    }
    next = placeable(
      waiting.filter(({ table }) => !future.has(table)),
      future,
      optionalLinks,
    );
  }
  return reachable;
}

function placeable(candidates: Candidate[], placed: Placements, rule: Rule): [Candidate, Placement][] {
  return candidates.flatMap((candidate): [Candidate, Placement][] => {
    const placement = rule(candidate, placed);
    return placement ? [[candidate, placement]] : [];
  });
}
