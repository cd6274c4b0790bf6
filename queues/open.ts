import type { QueueConfig } from '../domain/config';
import { BullmqStore } from './bullmq/store';
import { SidekiqStore } from './sidekiq/store';
import type { JobStore } from './store';

/** Connects on first use, so a store that is down fails the calls that need it and nothing else. */
export function openJobStore(cell: string, config: QueueConfig): JobStore {
  return config.kind === 'sidekiq' ? new SidekiqStore(cell, config) : new BullmqStore(cell, config);
}
