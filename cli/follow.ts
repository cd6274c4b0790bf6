import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal } from '../domain/errors';
import { ANSWERS, isFinal, type Decision, type Operation, type Status } from '../domain/operation';
import { path, type ApiClient } from './client';
import type { Cli } from './context';
import { describe } from './describe/operation';
import { EXIT, note } from './output';
import { Progress } from './progress';

const POLL_MS = 50;
// The operation outlives a restart of the API, and so should the command that follows it.
const OUTAGE_MS = 60_000;

/** Yields what the API says at `where`, over and over. */
export async function* poll<T>(api: ApiClient, where: string): AsyncGenerator<T, never> {
  const started = performance.now();
  for (
    let answeredAt = started;
    ;
    await sleep(Math.min(POLL_MS + (performance.now() - started) / 100, 500))
  ) {
    try {
      yield await api.get<T>(where);
      answeredAt = performance.now();
    } catch (error) {
      const passing = error instanceof Refusal && error.code === 'unavailable';
      if (!passing || performance.now() - answeredAt > OUTAGE_MS) throw error;
    }
  }
}

/** Ends a wait that nothing else would. */
export function requireWorkflow({ error }: Pick<Operation, 'error'>): void {
  if (error?.code === 'workflow_terminated') throw new Refusal(error.code, error.message);
}

/** Follows an operation until it ends, or needs an operator and there is none at the terminal. */
export async function follow(api: ApiClient, id: string, interactive: boolean): Promise<Operation> {
  const progress = new Progress();
  try {
    for await (const operation of poll<Operation>(api, path`/operations/${id}`)) {
      if (isFinal(operation.status)) return operation;
      requireWorkflow(operation);
      progress.show(operation);
      const answers = ANSWERS[operation.status];
      // One that is being undone still has its last status, but takes no more answers.
      if (!answers || operation.error?.code === 'operation_ended') continue;
      if (!interactive) return operation;
      note(describe(operation));
      const decision = await ask(api, path`/operations/${id}`, operation.status, answers);
      if (decision === 'left') {
        note(''); // Ends the prompt's line.
        return operation;
      }
      if (decision)
        await api.post(path`/operations/${id}/${decision}`).catch((error: Error) => note(error.message));
    }
    throw new Error('The watch never ends.');
  } finally {
    progress.stop();
  }
}

/** Prompts until the operator answers or leaves with Ctrl-D, or the question has gone away. */
export async function ask(
  api: ApiClient,
  where: string,
  status: string,
  answers: Decision[],
): Promise<Decision | 'left' | undefined> {
  const over = new AbortController();
  const terminal = createInterface({
    input: process.stdin,
    output: process.stderr,
    prompt: `${answers.join(', ')}? `,
  });
  terminal.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
  const settledElsewhere = async (): Promise<undefined> => {
    for await (const now of poll<{ status: string }>(api, where))
      if (over.signal.aborted || now.status !== status) break;
    return undefined;
  };
  try {
    const answered = new Promise<Decision | 'left'>((resolve) => {
      terminal.on('close', () => resolve('left'));
      terminal.on('line', (typed) => {
        const decision = answers.find((answer) => answer === typed.trim().toLowerCase());
        if (decision) resolve(decision);
        else terminal.prompt();
      });
    });
    terminal.prompt();
    return await Promise.race([answered, settledElsewhere()]);
  } finally {
    over.abort();
    terminal.close();
  }
}

/** Follows an operation, prints how it stands, and succeeds only if it ends as `wanted`. */
export async function conclude(cli: Cli, api: ApiClient, id: string, wanted: Status = 'done'): Promise<void> {
  const operation = await follow(api, id, cli.interactive);
  cli.print(operation, describe(operation));
  // The API accepts an abort that cannot undo only in order to revive a terminated workflow.
  if (wanted === 'aborted' && operation.status === 'done')
    return note(
      `The ${operation.kind} was past undoing when its workflow was terminated, so it has been finished.`,
    );
  const answers = ANSWERS[operation.status];
  if (answers) note(`Waiting for an operator: cellwright moves ${answers.join('|')} ${id}`);
  process.exitCode = answers ? EXIT.waiting : operation.status === wanted ? EXIT.done : EXIT.failed;
}
