import { dirname, resolve } from 'node:path';
import { configSchema, type Config } from '../domain/config';
import { tenancySchema, type Tenancy } from '../domain/tenancy';
import { loadYaml, readYaml, refuseFile } from './yaml';

export async function loadConfig(file: string): Promise<Config> {
  const config = await loadYaml(file, configSchema, process.env);
  return { ...config, tenancy: resolve(dirname(file), config.tenancy) };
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
