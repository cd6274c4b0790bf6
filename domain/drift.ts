import type { Column } from './catalog';
import type { Schema } from './schema';

/** Differences that would keep rows of `source` from arriving unchanged in `destination`. */
export function driftProblems(source: Schema, destination: Schema): string[] {
  return [...source.tables, ...source.shared].flatMap((table) => {
    const other = destination.catalog.find(({ sql }) => sql === table.sql);
    if (!other) return [`${table.sql} is missing on the destination; migrate both cells to one schema.`];
    const names = new Set([...table.columns, ...other.columns].map(({ name }) => name));
    return [...names].flatMap((name) => {
      const named = (column: Column): boolean => column.name === name;
      const difference = differenceOf(table.columns.find(named), other.columns.find(named));
      return difference ? [`${table.sql}.${name} ${difference}; migrate both cells to one schema.`] : [];
    });
  });
}

function differenceOf(source: Column | undefined, destination: Column | undefined): string | undefined {
  if (!source) return 'exists only on the destination';
  if (!destination) return 'exists only on the source';
  if (source.type !== destination.type)
    return `is ${source.type} on the source but ${destination.type} on the destination`;
  if (source.generated !== destination.generated) return 'is generated in only one cell';
  const lacking = source.enumLabels.filter((label) => !destination.enumLabels.includes(label));
  return lacking.length > 0 ? `lacks the enum labels ${lacking.join(', ')} on the destination` : undefined;
}
