import { InvalidArgumentError, type Command } from 'commander';
import type { z } from 'zod';
import { Refusal } from '../domain/errors';
import type { Platform } from '../services/platform';
import { loadConfig } from '../services/config';
import { ApiClient, apiUrlOf } from './client';
import { plain } from './output';

/** What every command has: the global options, and what they lead to. */
export class Cli {
  constructor(readonly program: Command) {}

  get json(): boolean {
    return this.program.opts<{ json?: boolean }>().json === true;
  }

  get interactive(): boolean {
    return !this.json && process.stdin.isTTY && process.stderr.isTTY;
  }

  /** The command's result: one JSON document, or else text for a person. */
  print(document: unknown, text: string): void {
    process.stdout.write(`${this.json ? JSON.stringify(document, null, 2) : plain(text)}\n`);
  }

  async api(): Promise<ApiClient> {
    const { CELLWRIGHT_API_URL: url, CELLWRIGHT_API_TOKEN: token } = process.env;
    if (!url) {
      const { api } = await loadConfig(this.#configFile);
      return new ApiClient(apiUrlOf(api), token || api.adminToken);
    }
    // The configuration, with its secrets, is not read: its token must not go to an address that it does not name.
    if (token && /^https?:\/\//.test(url) && URL.canParse(url)) return new ApiClient(url, token);
    throw new Refusal(
      'invalid_configuration',
      'CELLWRIGHT_API_URL must be an http(s) URL, and needs CELLWRIGHT_API_TOKEN.',
    );
  }

  /** For the commands that go to the databases themselves. The others start faster without loading them. */
  async withPlatform(work: (platform: Platform) => Promise<void>): Promise<void> {
    const { Platform } = await import('../services/platform.js');
    const platform = new Platform(await loadConfig(this.#configFile));
    try {
      await work(platform);
    } finally {
      await platform.close();
    }
  }

  get #configFile(): string {
    return this.program.opts<{ config: string }>().config;
  }
}

/** Makes a bad value a usage error, and passes a good one on as it was typed. */
export function checkedBy(schema: z.ZodType): (value: string) => string {
  return (value) => {
    const issue = schema.safeParse(value).error?.issues[0];
    if (issue) throw new InvalidArgumentError(issue.message);
    return value;
  };
}

export function wholeNumber(value: string): number {
  if (!/^[1-9]\d{0,9}$/.test(value)) throw new InvalidArgumentError('expected a whole number');
  return Number(value);
}
