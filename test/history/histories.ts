import type { Client } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import type { Deployment } from '../support/deployment';
import { until } from '../support/servers';

export const lifecycleIdOf = (deployment: Deployment, id: string) =>
  `${deployment.prefix}/organization-${id}`;

/** Every run of this deployment's workflows, or of one type of them. */
export async function runsOf(deployment: Deployment, temporal: Client, type?: string) {
  const query = `TaskQueue = '${deployment.prefix}'${type ? ` and WorkflowType = '${type}'` : ''}`;
  const runs = [];
  for await (const run of temporal.workflow.list({ query })) runs.push(run);
  return runs;
}

export async function closed(temporal: Client, workflowId: string) {
  const handle = temporal.workflow.getHandle(workflowId);
  await until(async () => (await handle.describe()).closeTime, `${workflowId} to close`);
  return handle.fetchHistory();
}

/** All the text in a history, with its payloads decoded. */
export function textOf(value: unknown): string {
  if (ArrayBuffer.isView(value)) return Buffer.from(value as Uint8Array).toString();
  return value && typeof value === 'object' ? Object.values(value).map(textOf).join('\n') : String(value);
}

// These tell of the machine or the build, and replay needs none of them.
const INCIDENTAL = /identity|^(stackTrace|taskId|workerVersion|binaryChecksum|requestId)$/i;

/** A history as a fixture: one event to a line. */
export function scrub(history): string {
  const { events } = JSON.parse(historyToJSON(history), (key, value) =>
    key === 'taskQueue' ? { name: 'cellwright' } : INCIDENTAL.test(key) ? undefined : value,
  );
  return `{"events":[\n${events.map((event) => JSON.stringify(event)).join(',\n')}\n]}\n`;
}
