const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** The id at a dotted path of a JSON text: a string, or a number with every digit it was written with. */
export function idAt(json: string, path: string | string[]): string | undefined {
  const value = valueAt(json, path);
  if (typeof value === 'string') return value || undefined;
  if (typeof value !== 'number') return undefined;
  if (Number.isSafeInteger(value)) return String(value);
  // Parsing rounded it, perhaps to a neighbour's id. Read it again with the numbers in quotes.
  return idAt(
    json.replace(STRING_OR_NUMBER, (token) => (token.startsWith('"') ? token : `"${token}"`)),
    path,
  );
}

export function valueAt(json: string, path: string | string[]): unknown {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch {
    return undefined;
  }
  for (const step of typeof path === 'string' ? path.split('.') : path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, step)) return undefined;
    value = (value as Record<string, unknown>)[step];
  }
  return value;
}
