import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

const CLI = join(__dirname, '../../dist/cli/main.js');

test('the demo moves a busy organization, fails no request, loses nothing and leaves nothing behind', async () => {
  const scratch = mkdtempSync(join(tmpdir(), 'cellwright-scratch-'));
  try {
    const { stdout } = await promisify(execFile)(process.execPath, [CLI, 'demo', '--json'], {
      env: { ...process.env, TMPDIR: scratch },
      timeout: 240_000,
    });
    const report = JSON.parse(stdout);
    expect(report.failures).toEqual([]);
    expect(report.errors).toBe(0);
    expect(report.rowsMoved).toBeGreaterThanOrEqual(200_000);
    expect(report.jobs.run).toBeGreaterThan(0);
    expect(report.neighbours.writes.found).toBeGreaterThan(0);
    expect(readdirSync(scratch)).toEqual([]);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}, 300_000);
