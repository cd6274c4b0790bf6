import { readFile } from 'node:fs/promises';
import { isPair, LineCounter, parseDocument, visit } from 'yaml';
import type { z } from 'zod';
import { Refusal, refuseIfAny } from '../domain/errors';
import { describeIssue } from '../domain/issues';

/** `${NAME}` reads from `environment`. Without one it is text, as it may be in the name of a table. */
export async function loadYaml<T>(
  file: string,
  schema: z.ZodType<T>,
  environment?: NodeJS.ProcessEnv,
): Promise<T> {
  const { data, problems } = await readYaml(file, schema, environment);
  refuseFile(file, problems);
  return data!;
}

export function refuseFile(file: string, problems: string[]): void {
  refuseIfAny('invalid_configuration', `${file} is not valid`, problems);
}

interface Parsed<T> {
  data?: T;
  raw: Record<string, object>;
  /** Of the values that do not fit the schema. */
  paths: PropertyKey[][];
  problems: string[];
}

// No message here quotes the file, since any line of it may hold a password.
export async function readYaml<T>(
  file: string,
  schema: z.ZodType<T>,
  environment?: NodeJS.ProcessEnv,
): Promise<Parsed<T>> {
  const bytes = await readFile(file).catch((error: NodeJS.ErrnoException) => {
    const cause = error.code === 'ENOENT' ? 'there is no such file' : error.code;
    throw new Refusal('invalid_configuration', `Cannot read ${file}: ${cause}.`);
  });
  const refuse = (problems: string[]): void => refuseFile(file, problems);
  if (bytes.includes(0)) refuse(['it is not UTF-8; save it in that encoding']);

  const lineCounter = new LineCounter();
  const document = parseDocument(new TextDecoder().decode(bytes), {
    lineCounter,
    prettyErrors: false,
    merge: true,
  });
  const at = (offset = 0): string => `line ${lineCounter.linePos(offset).line}`;
  // The parser's own messages may quote the text. Its warnings are of text that it would drop, such as a !tag.
  refuse(
    [...document.errors, ...document.warnings].map(
      ({ pos, code }) =>
        `${at(pos[0])}: bad YAML (${code.toLowerCase().replaceAll('_', ' ')}); check the indentation, and quote values that hold punctuation`,
    ),
  );

  // Variables are filled in after parsing, so that their text can never be taken for YAML.
  const anchorless: string[] = [];
  const unset: string[] = [];
  const incomplete = new Set<unknown>();
  visit(document, {
    Alias(_, node) {
      if (!node.resolve(document))
        anchorless.push(`${at(node.range?.[0])}: no such anchor; quote a value that starts with *`);
    },
    Scalar(_, node, ancestors) {
      if (!environment || typeof node.value !== 'string') return;
      node.value = node.value.replace(/\$\{(\w+)\}/g, (_match, name: string) => {
        if (environment[name]) return environment[name];
        const key = ancestors.flatMap((it) => (isPair(it) ? String(it.key) : [])).join('.');
        unset.push(`${key}: the environment variable ${name} is not set; set it, or write the value here`);
        incomplete.add(node);
        return '';
      });
    },
  });
  if (anchorless.length > 0) refuse([...anchorless, ...unset]);

  const raw = (document.toJS() ?? {}) as Parsed<T>['raw'];
  const { data, error } = schema.safeParse(raw);
  const issues = error?.issues ?? [];
  const mistakes = issues.filter(({ path }) => !incomplete.has(document.getIn(path, true))).map(withRemedy);
  return { data, raw, paths: issues.map(({ path }) => path), problems: [...unset, ...mistakes] };
}

/** Every other message says what was expected. */
function withRemedy(issue: z.core.$ZodIssue): string {
  const text = describeIssue(issue);
  if (issue.code === 'unrecognized_keys') return `${text}; correct the spelling, or remove it`;
  return text.endsWith('is missing') ? `${text}; add it` : text;
}
