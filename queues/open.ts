import type { QueueConfig } from '../domain/config';
import { BullmqStore } from './bullmq/store';
import type { JobStore } from './store';

/** Connects on first use, so a store that is down fails the calls that need it and nothing else. */
export function openJobStore(cell: string, config: QueueConfig): JobStore {
  return new BullmqStore(cell, config);
}
