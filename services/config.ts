import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { LineCounter, parseDocument, visit } from 'yaml';
import type { z } from 'zod';
import { configSchema, type Config } from '../domain/config';
import { Refusal, refuseIfAny } from '../domain/errors';
import { tenancySchema, type Tenancy } from '../domain/tenancy';

export async function loadConfig(file: string): Promise<Config> {
  const config = await loadYaml(file, configSchema);
  return { ...config, tenancy: resolve(dirname(file), config.tenancy) };
}

export function loadTenancy(config: Config): Promise<Tenancy> {
  return loadYaml(config.tenancy, tenancySchema);
}

// No message here quotes the file, since any line of it may hold a password.
export async function loadYaml<T>(file: string, schema: z.ZodType<T>): Promise<T> {
  const bytes = await readFile(file).catch((error: NodeJS.ErrnoException) => {
    const cause = error.code === 'ENOENT' ? 'there is no such file' : error.code;
    throw new Refusal('invalid_configuration', `Cannot read ${file}: ${cause}.`);
  });
  const refuse = (problems: string[]): void =>
    refuseIfAny('invalid_configuration', `${file} is not valid`, problems);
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
  const unresolved: string[] = [];
  visit(document, {
    Alias(_, node) {
      if (!node.resolve(document))
        unresolved.push(`${at(node.range?.[0])}: no such anchor; quote a value that starts with *`);
    },
    Scalar(_, node) {
      if (typeof node.value !== 'string') return;
      node.value = node.value.replace(/\$\{(\w+)\}/g, (_match, name: string) => {
        if (!process.env[name]) unresolved.push(`the environment variable ${name} is not set`);
        return process.env[name] ?? '';
      });
    },
  });
  refuse(unresolved);

  const parsed = schema.safeParse(document.toJS() ?? {});
  if (!parsed.success) refuse(parsed.error.issues.map(describeIssue));
  return parsed.data as T;
}

export function describeIssue(issue: z.core.$ZodIssue): string {
  const message = issue.code === 'invalid_key' ? issue.issues[0]?.message : issue.message;
  const missing = message?.replace(/^Invalid input: expected \w+, received (undefined|null)$/, 'is missing');
  return `${issue.path.join('.') || 'top level'}: ${missing}`;
}
