import { randomUUID } from 'node:crypto';
import {
  ApplicationFailure,
  Client,
  Connection,
  WithStartWorkflowOperation,
  WorkflowNotFoundError,
  type WorkflowStartOptions,
} from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import type { EvacuationRecord } from '../db/control/evacuations';
import type { OperationRecord } from '../db/control/operations';
import type { OrganizationRecord } from '../db/control/organizations';
import type { Command } from '../domain/commands';
import type { Config } from '../domain/config';
import { isErrorCode, Refusal } from '../domain/errors';
import { evacuationWorkflowId } from '../domain/evacuation';
import type { Subject } from '../domain/labels';
import type { Actor } from '../domain/lifecycle';
import { workflowIdOf, type Decision, type OperationKind } from '../domain/operation';
import type { NamespaceRef } from '../domain/registry/namespace';
import type { Reservation } from '../domain/topology';
import type { Departure } from '../domain/people/user';
import { log } from '../services/log';
import { connectionOptions } from '../services/temporal';
import {
  commandUpdate,
  createdSignal,
  decidedSignal,
  decideUpdate,
  purgeSignal,
  retirementIdOf,
  type OperationInput,
} from '../workflows/messages';
import type * as registry from '../workflows/registry';
import { HOW_TO_REGISTER, registerSearchAttributes, startLabelled, subjectOf } from './search-attributes';

const CALL_MS = 3000;
// An update needs a worker too, and waits behind the local activities that its workflow is running.
const UPDATE_MS = 8000;
// Reading an operation must not depend on Temporal.
const GLANCE_MS = 500;
// A worker polls anew about every minute, and Temporal goes on listing one that has died.
const POLL_MS = 90_000;

const WORKFLOW_TYPES: Record<OperationKind, string> = {
  move: 'moveOrganization',
  freeze: 'freezeOrganization',
  erasure: 'hardDeleteOrganization',
  isolation: 'isolateOrganization',
};

export type CleanUp = 'removeMember' | 'deleteAccount';

type Home = Pick<OrganizationRecord, 'id' | 'cell'>;
type Run = Pick<WorkflowStartOptions, 'workflowId' | 'args' | 'workflowIdConflictPolicy'>;

function runOf(operation: OperationRecord, revived = false): Run {
  const { id, organizationId, options } = operation;
  const input: OperationInput = { id, organizationId, options, revived };
  return { workflowId: workflowIdOf(operation), args: [input] };
}

function lifecycleSubject({ id, cell }: Home): Subject {
  return { work: 'lifecycle', organizationId: id, cells: [cell], phase: 'applying' };
}

/** What the API asks of Temporal. Every call ends within seconds, in a refusal if need be. */
export class Workflows {
  readonly #client: Client;
  readonly #options: { taskQueue: string; workflowTaskTimeout: number };
  // Followers poll many times a second.
  readonly #unsuspected = new LRUCache<string, true>({ max: 1000, ttl: 1000 });

  constructor(private readonly config: Config['temporal']) {
    const connection = Connection.lazy(connectionOptions(config));
    this.#client = new Client({ connection, namespace: config.namespace });
    // A pause runs within one workflow task, so this is how long a worker's death can lengthen it.
    this.#options = { taskQueue: config.taskQueue, workflowTaskTimeout: 4000 };
  }

  async hasWorker(): Promise<boolean> {
    const { namespace, taskQueue: name } = this.config;
    const { pollers } = await this.#call(CALL_MS, () =>
      this.#client.workflowService.describeTaskQueue({ namespace, taskQueue: { name } }),
    );
    return pollers.some(
      ({ lastAccessTime }) => Date.now() - Number(lastAccessTime?.seconds) * 1000 < POLL_MS,
    );
  }

  /** Operations run without them, so a failure is only logged. */
  async registerSearchAttributes(): Promise<void> {
    await this.#call(UPDATE_MS, () => registerSearchAttributes(this.#client)).catch(() =>
      log.warn(HOW_TO_REGISTER),
    );
  }

  /** Whether a workflow is known to have been cut short, so that nothing will finish its work. */
  async wasTerminated(workflowId: string): Promise<boolean> {
    if (this.#unsuspected.has(workflowId)) return false;
    const handle = this.#client.workflow.getHandle(workflowId);
    const run = await this.#call(GLANCE_MS, () => handle.describe()).catch(() => undefined);
    if (run?.status.name === 'TERMINATED' || run?.status.name === 'CANCELLED') return true;
    this.#unsuspected.set(workflowId, true);
    return false;
  }

  async start(operation: OperationRecord): Promise<void> {
    await this.#start(WORKFLOW_TYPES[operation.kind], subjectOf(operation), runOf(operation));
    const { id, kind, organizationId, actor } = operation;
    // Joins the request's correlation id to the operation's.
    log.info(
      { organization_id: organizationId, operation_id: id, kind, actor: actor.name },
      'operation requested',
    );
  }

  /** Sends a signal. If the workflow was terminated, this starts another, which only cleans up. */
  async wake(operation: OperationRecord, signal: string): Promise<void> {
    await this.#start(WORKFLOW_TYPES[operation.kind], subjectOf(operation), runOf(operation, true), signal);
  }

  async decide(operation: OperationRecord, decision: Decision, actor: Actor): Promise<void> {
    const handle = this.#client.workflow.getHandle(workflowIdOf(operation));
    try {
      await this.#call(UPDATE_MS, () => handle.executeUpdate(decideUpdate, { args: [decision, actor] }));
    } catch (error) {
      if (!(error instanceof Refusal && error.cause instanceof WorkflowNotFoundError)) throw error;
      throw new Refusal(
        'decision_not_expected',
        `Its workflow has ended. If it was terminated, abort cleans up.`,
      );
    }
  }

  async announce(home: Home): Promise<void> {
    await this.#start(
      'organizationLifecycle',
      lifecycleSubject(home),
      this.#lifecycleRun(home),
      createdSignal.name,
    );
  }

  async command(home: Home, command: Omit<Command, 'id' | 'notAfter'>): Promise<void> {
    const args: [Command] = [{ ...command, id: randomUUID(), notAfter: Date.now() + UPDATE_MS - 1000 }];
    await this.#call(UPDATE_MS, () =>
      startLabelled(lifecycleSubject(home), (labels) => {
        const startWorkflowOperation = new WithStartWorkflowOperation('organizationLifecycle', {
          ...this.#options,
          ...this.#lifecycleRun(home),
          ...labels,
          workflowIdConflictPolicy: 'USE_EXISTING',
        });
        return this.#client.workflow.executeUpdateWithStart(commandUpdate, { args, startWorkflowOperation });
      }),
    );
  }

  async purge(move: OperationRecord): Promise<void> {
    const { id, organizationId } = move;
    await this.#start(
      'retireSource',
      { ...subjectOf(move), work: 'source copy', phase: 'retiring' },
      { workflowId: retirementIdOf(move), args: [{ id, organizationId }, Date.now()] },
      purgeSignal.name,
    );
  }

  /** Has its workflow look at the control database. If there is none, or it was terminated, this starts one. */
  async wakeEvacuation({ id, source, destination, status, options }: EvacuationRecord): Promise<void> {
    const work = options.move.dryRun ? 'evacuation (dry run)' : 'evacuation';
    await this.#start(
      'evacuateCell',
      { work, cells: [source, destination], phase: status },
      { workflowId: evacuationWorkflowId(id), args: [id] },
      decidedSignal.name,
    );
  }

  async settle(reservation: Reservation): Promise<void> {
    await this.#start(
      'settleReservation',
      { work: 'claims', organizationId: reservation.organizationId },
      { workflowId: `claims-${reservation.id}`, args: [reservation] },
    );
  }

  /** Each request gets a run of its own: one that is just ending would miss a new mark. */
  async cleanUp(type: CleanUp, departure: Departure): Promise<void> {
    const { userId, organizationId } = departure;
    await this.#start(
      type,
      { work: `user ${userId}`, organizationId },
      { workflowId: `user-${userId}-${randomUUID()}`, args: [departure] },
    );
  }

  /** Joins the workflow that runs under this key, if there is one. */
  async startRegistry<Type extends keyof typeof registry>(
    type: Type,
    args: Parameters<(typeof registry)[Type]>,
    key: string = randomUUID(),
  ): Promise<void> {
    const about: NamespaceRef | string[] = args[0];
    await this.#start(
      type,
      { work: 'registry', organizationId: Array.isArray(about) ? about[0] : about.organizationId },
      { workflowId: `registry-${key}`, args, workflowIdConflictPolicy: 'USE_EXISTING' },
    );
  }

  async awaitRegistry(key: string): Promise<void> {
    await this.#call(UPDATE_MS, () => this.#client.workflow.result(`registry-${key}`));
  }

  async close(): Promise<void> {
    await this.#client.connection.close();
  }

  #lifecycleRun({ id }: Home): Run {
    // Two installations may share a namespace, and each have an organization of this id.
    return { workflowId: `${this.config.taskQueue}/organization-${id}`, args: [id] };
  }

  /** With a signal, it starts the workflow only if that is not running. */
  #start(type: string, subject: Subject, run: Run, signal?: string): Promise<void> {
    const { workflow } = this.#client;
    return this.#call(CALL_MS, () =>
      startLabelled(subject, (labels) => {
        const options = { ...this.#options, ...run, ...labels };
        return signal
          ? workflow.signalWithStart(type, { ...options, signal })
          : workflow.start(type, options);
      }),
    );
  }

  async #call<T>(limitMs: number, call: () => Promise<T>): Promise<T> {
    try {
      return await this.#client.withDeadline(Date.now() + limitMs, call);
    } catch (error) {
      for (let cause = error; cause instanceof Error; cause = cause.cause) {
        if (cause instanceof ApplicationFailure && isErrorCode(cause.type))
          throw new Refusal(cause.type, cause.message);
      }
      const message = `No answer from Temporal at ${this.config.address}, or from a worker. Are both running?`;
      throw new Refusal('unavailable', message, { cause: error });
    }
  }
}
