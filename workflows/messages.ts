import { defineQuery, defineSignal, defineUpdate } from '@temporalio/workflow';
import type { Blocker } from '../domain/blockers';
import type { Command } from '../domain/commands';
import type { Actor } from '../domain/lifecycle';
import type { Decision, OperationOptions, OperationRef, Status } from '../domain/operation';

export interface OperationInput<Options = OperationOptions> extends OperationRef {
  options: Options;
  /** This run follows one that was terminated or grew long. The outcome is decided, and it only has to see that through. */
  revived: boolean;
}

export interface Situation {
  status: Status;
  blockers: Blocker[];
  /** The signals that would be accepted now. */
  expects: Decision[];
}

export const statusQuery = defineQuery<Situation>('status');
/** Does what the signal of the decision's name does, but can refuse. */
export const decideUpdate = defineUpdate<void, [Decision, Actor]>('decide');
export const commandUpdate = defineUpdate<void, [Command]>('command');
export const retrySignal = defineSignal('retry');
export const createdSignal = defineSignal('created');
export const decidedSignal = defineSignal('decided');
export const purgeSignal = defineSignal('purge');

export function retirementIdOf(move: OperationRef): string {
  return `retire-${move.id}`;
}
