export interface IdRange {
  first: bigint;
  last: bigint;
}

const LARGEST_SAFE = BigInt(Number.MAX_SAFE_INTEGER);
// A trillion ids a range still leaves room below 2^53 for nine thousand ranges.
const LARGEST_RANGE = 1_000_000_000_000n;

/** Ids stay exact in JavaScript, unless the application's own have passed that point already. */
export function ceilingFor(typeCeiling: bigint, issued: bigint): bigint {
  return typeCeiling > LARGEST_SAFE && issued < LARGEST_SAFE ? LARGEST_SAFE : typeCeiling;
}

/**
 * The next `count` ranges above `floor`, or null if there is no room. Even if all cells get one, half of
 * what is left stays free for extensions and new cells.
 */
export function nextRanges(floor: bigint, ceiling: bigint, cells: number, count: number): IdRange[] | null {
  const share = (ceiling - floor) / BigInt(2 * cells);
  const size = share < LARGEST_RANGE ? share : LARGEST_RANGE;
  if (size < 2n) return null;
  return Array.from({ length: count }, (_, index) => ({
    first: floor + BigInt(index) * size + 1n,
    last: floor + BigInt(index + 1) * size,
  }));
}

/** Less than a fifth is left. */
export function isRunningShort({ first, last }: IdRange, issued: bigint): boolean {
  return (last - issued) * 5n < last - first + 1n;
}
