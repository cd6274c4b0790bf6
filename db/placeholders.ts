// Comments, quoted text and casts are matched first, so that a colon inside them is left alone.
const TOKEN = /--.*|\/\*[^]*?\*\/|\b[eE]'(?:\\[^]|''|[^'\\])*'|'[^']*'|"[^"]*"|(\$\w*\$)[^]*?\1|::|:(\w+)/g;

/** Turns each `:name` in a configured statement into a parameter of its own, whose type PostgreSQL infers there. */
export function bindNames(sql: string, named: Record<string, unknown>): [text: string, values: unknown[]] {
  const values: unknown[] = [];
  const text = sql.replace(TOKEN, (token, _tag, name?: string) =>
    name && Object.hasOwn(named, name) ? `$${values.push(named[name])}` : token,
  );
  return [text, values];
}
