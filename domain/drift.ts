import type { Column, Exclusion, Table } from './catalog';
import type { Schema } from './schema';

/** Differences that would keep rows of `source` from arriving unchanged in `destination`. */
export function driftProblems(source: Schema, destination: Schema): string[] {
  const theirs = tablesOf(destination);
  return [...source.tables, ...source.shared].flatMap((table) => {
    const other = theirs.get(table.sql);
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

/** Differences that stop only the organizations whose rows run into them. */
export function driftWarnings(source: Schema, destination: Schema): string[] {
  const theirs = tablesOf(destination);
  return [...source.tables, ...source.shared].flatMap((table) => {
    const other = theirs.get(table.sql) ?? table;
    const [ours, partitions] = [constraintsOf(table), new Set(other.partitions)];
    return [
      ...table.partitions
        .filter((partition) => !partitions.has(partition))
        .map((partition) => `${partition} is a partition only on the source; create it on the destination.`),
      ...[...constraintsOf(other)]
        .filter(([definition]) => !ours.has(definition))
        .map(
          ([, name]) =>
            `${table.sql} has the constraint ${name} only on the destination, which may reject rows; migrate both cells to one schema.`,
        ),
    ];
  });
}

function tablesOf({ catalog }: Schema): Map<string, Table> {
  return new Map(catalog.map((table) => [table.sql, table]));
}

/** Names by definition, since cells may name one constraint differently. */
function constraintsOf({ checks, exclusions }: Table): Map<string, string> {
  const define = ({ expressions, operators, predicate, nullsConflict }: Exclusion): string =>
    JSON.stringify([expressions, operators, predicate, nullsConflict]);
  return new Map([
    ...checks.map(({ definition, name }) => [definition, name] as const),
    ...exclusions.map((rule) => [define(rule), rule.name] as const),
  ]);
}
