import { z } from 'zod';

type Placeholder = 'id' | 'name' | 'path';

// Whatever could hide something like a placeholder is matched first, and so passed over.
const TOKEN = new RegExp(
  [
    /--[^\n]*/,
    /\/\*.*?\*\//,
    /\b[eE]'(?:[^'\\]|\\.|'')*'/,
    /'[^']*'/,
    /"[^"]*"/,
    /(?<tag>\$\w*\$).*?\k<tag>/,
    /::/,
    /:(?:id|name|path)\b/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gs',
);

/** Each placeholder becomes a parameter of its own, so that PostgreSQL can give each its own type. */
function numberPlaceholders(statement: string): { text: string; parameters: Placeholder[] } {
  const parameters: Placeholder[] = [];
  const text = statement.replace(TOKEN, (token) =>
    /^:\w/.test(token) ? `$${parameters.push(token.slice(1) as Placeholder)}` : token,
  );
  return { text, parameters };
}

/** The statement that makes a new organization's root row. */
export const provisionSchema = z
  .string()
  .transform(numberPlaceholders)
  .refine(
    ({ parameters }) => parameters.includes('id'),
    'expected a statement that uses :id, outside quotes',
  );
