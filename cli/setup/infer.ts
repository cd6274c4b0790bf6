import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import pMap from 'p-map';
import { Document, stringify, visit, YAMLMap } from 'yaml';
import { z } from 'zod';
import { readCatalog } from '../../db/cell/catalog';
import { readDistinct } from '../../db/cell/distinct';
import { Database } from '../../db/postgres';
import { Refusal } from '../../domain/errors';
import { Inference, type Draft, type TableDoc, type TypeValues } from '../../domain/infer/infer';
import { loadYaml } from '../../services/yaml';

export interface InferOptions {
  database: string;
  root: string;
  key?: string;
  gitlabDocs?: string;
}

// Reading a polymorphic table's types may scan it, on a database that is in use.
const SCAN_MS = 5000;
const ALL_SCANS_MS = 30_000;

const docSchema = z
  .object({ table_name: z.string(), sharding_key: z.record(z.string(), z.string()).nullish() })
  .transform((doc): TableDoc => ({ table: doc.table_name, shardingKey: doc.sharding_key ?? {} }));

export async function infer({ database, root, key, gitlabDocs }: InferOptions): Promise<Draft> {
  const docs = gitlabDocs === undefined ? [] : await readDocs(gitlabDocs);
  const cell = new Database('the database', database);
  try {
    const inference = new Inference(await readCatalog(cell), root, key, docs);
    const values: TypeValues = new Map();
    const columns = inference.typeColumns();
    const deadline = Date.now() + ALL_SCANS_MS;
    for (const { table, column } of columns) {
      const found = await readDistinct(cell, table, column, Math.min(SCAN_MS, deadline - Date.now()));
      if (found) values.set(column, found);
    }
    return inference.draft(values);
  } finally {
    await cell.close();
  }
}

async function readDocs(directory: string): Promise<TableDoc[]> {
  const names = await readdir(directory).catch((error: NodeJS.ErrnoException) => {
    throw new Refusal('invalid_request', `Cannot read the directory ${directory}: ${error.code}.`);
  });
  const files = names.filter((name) => /\.ya?ml$/.test(name));
  if (files.length === 0)
    throw new Refusal('invalid_request', `${directory} has no .yml files; name db/docs.`);
  return pMap(files, (name) => loadYaml(join(directory, name), docSchema), { concurrency: 16 });
}

/** The map, with what is undecided first. */
export function toYaml({ root, guesses }: Draft): string {
  const document = new Document();
  const tables = new YAMLMap();
  const undecidedFirst = guesses.toSorted(
    (a, b) => Number(b.entry === 'undecided') - Number(a.entry === 'undecided'),
  );
  for (const { table, entry, reasons, warnings, proposal } of undecidedFirst) {
    const name = document.createNode(table);
    const proposed = proposal
      ? [stringify(proposal, { collectionStyle: 'flow', lineWidth: 0 }).trimEnd()]
      : [];
    // A line break in a name must not end the comment.
    name.commentBefore = [...reasons, ...proposed, ...warnings.map((warning) => `Warning: ${warning}`)]
      .map((line) => ` ${line.replace(/[\p{Cc}\u2028\u2029]/gu, ' ')}`)
      .join('\n');
    name.spaceBefore = tables.items.length > 0;
    tables.items.push(document.createPair(name, entry));
  }
  document.contents = document.createNode({ root, tables });
  document.commentBefore = ' Drafted by cellwright infer. Review each guess, and replace each "undecided".';
  visit(document, {
    Map(_, node) {
      node.flow = node.has('key') ? !node.has('refers') : node.has('column');
    },
  });
  return document.toString({ lineWidth: 0 }).trimEnd();
}
