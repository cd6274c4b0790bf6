import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { isPair, LineCounter, parseDocument, visit } from 'yaml';
import type { z } from 'zod';
import { configSchema, type Config } from '../domain/config';
import { Refusal, refuseIfAny } from '../domain/errors';
import { tenancySchema, type Tenancy } from '../domain/tenancy';

export async function loadConfig(file: string): Promise<Config> {
  const config = await loadYaml(file, configSchema);
  return { ...config, tenancy: resolve(dirname(file), config.tenancy) };
}

export async function loadYaml<T>(file: string, schema: z.ZodType<T>): Promise<T> {
  const { data, problems } = await readYaml(file, schema);
  refuseFile(file, problems);
  return data!;
}

export interface TenancyDraft {
  tenancy: Tenancy;
  /** The entries that could not be read. They stand as undecided, so that the rest can still be checked. */
  unreadable: string[];
  problems: string[];
}

export async function readTenancy({ tenancy: file }: Config): Promise<TenancyDraft> {
  const { data, raw, paths, problems } = await readYaml(file, tenancySchema);
  if (data) return { tenancy: data, unreadable: [], problems };
  const unreadable = paths.flatMap(([section, name]) => (section === 'tables' && name ? String(name) : []));
  const tables = { ...raw.tables, ...Object.fromEntries(unreadable.map((name) => [name, 'undecided'])) };
  const rest = tenancySchema.safeParse({ ...raw, tables }).data;
  if (!rest || unreadable.length === 0) refuseFile(file, problems);
  return { tenancy: rest!, unreadable, problems };
}

export function loadTenancy(config: Config): Promise<Tenancy> {
  return loadYaml(config.tenancy, tenancySchema);
}

function refuseFile(file: string, problems: string[]): void {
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
async function readYaml<T>(file: string, schema: z.ZodType<T>): Promise<Parsed<T>> {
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
      if (typeof node.value !== 'string') return;
      node.value = node.value.replace(/\$\{(\w+)\}/g, (_match, name: string) => {
        if (process.env[name]) return process.env[name];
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

export function describeIssue(issue: z.core.$ZodIssue): string {
  const message = issue.code === 'invalid_key' ? issue.issues[0]?.message : issue.message;
  const missing = message?.replace(/^Invalid input: expected \w+, received (undefined|null)$/, 'is missing');
  return `${issue.path.join('.') || 'top level'}: ${missing}`;
}
