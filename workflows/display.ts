import { log, setCurrentDetails } from '@temporalio/workflow';
import { describeBlocker } from '../domain/drain';
import type { OperationRef, Status } from '../domain/operation';
import { indexPhase } from './labels';
import type { Situation } from './messages';

const PHASES_SHOWN = 10;

/** Shows an operation in Temporal's UI and in the log. Nothing here waits for the server. */
export class Display {
  /** As last heard from the control database. */
  rows?: string | null;
  #status?: Status;
  #phases: Status[] = [];

  constructor(private readonly operation: OperationRef) {}

  show({ status, blockers, expects }: Situation): void {
    if (status !== this.#status) this.#enter(status);
    const lines = [
      `phase:    ${status}`,
      `progress: ${this.#phases.join(' > ')}`,
      ...(this.rows ? [`rows:     ${this.rows}`] : []),
      `blockers: ${blockers.length || 'none'}`,
      ...blockers.map(describeBlocker),
      `signals:  ${expects.join(', ') || 'none'}`,
    ];
    // Indented as code, so that no job's name is read as Markdown.
    setCurrentDetails(lines.join('\n').replace(/^/gm, '    '));
  }

  log(message: string): void {
    const { id, organizationId } = this.operation;
    log.info(message, {
      line: { organization_id: organizationId, correlation_id: id, status: this.#status },
    });
  }

  #enter(status: Status): void {
    const isFirst = !this.#status;
    this.#status = status;
    this.#phases = [...this.#phases, status].slice(-PHASES_SHOWN);
    this.log(isFirst ? 'operation started' : 'operation changed status');
    indexPhase(status);
  }
}
