import { DatabaseError } from 'pg';
import { hasCode, SQLSTATE } from '../db/postgres';
import { Refusal } from '../domain/errors';
import type { Failure } from '../domain/operation';

// Bad data, a broken constraint, an oversized value, an error raised by the application's own function.
const ABOUT_ROWS = ['22', '23', '54', 'P0'];
// Connection, rollback, resources, lock, operator intervention, system error, and a standby's refusal to write.
const PASSING = ['08', '40', '53', '55', '57', '58', '25'];

/** What may be said of an error in a response, a log or workflow history. `unavailable` is worth a retry. */
export function describeFailure(error: unknown): Failure {
  if (error instanceof Refusal) return { code: error.code, message: error.message };
  if (hasCode(error, ...ABOUT_ROWS)) return { code: 'copy_rejected', message: describeRejection(error) };
  if (hasCode(error, SQLSTATE.undefinedTable) && /"(control|cellwright)\./.test(error.message)) {
    return {
      code: 'not_installed',
      message: 'Cellwright is not installed in a database; run cellwright install.',
    };
  }
  const message = messageOf(error);
  const isBug = error instanceof TypeError || error instanceof RangeError || error instanceof ReferenceError;
  const lasting =
    error instanceof DatabaseError ? !PASSING.some((code) => error.code?.startsWith(code)) : isBug;
  return { code: lasting ? 'internal' : 'unavailable', message };
}

/** An application's function can raise any SQLSTATE, in words that quote whatever it was given. */
function messageOf(error: unknown): string {
  if (error instanceof DatabaseError && error.routine === 'exec_stmt_raise') {
    const raiser = / ([^\s(]+)\(/.exec(error.where ?? '')?.[1] ?? 'A function';
    if (error.code !== 'CW001' && !raiser.startsWith('cellwright.'))
      return `${raiser} raised SQLSTATE ${error.code}. PostgreSQL's log has its message.`;
  }
  return error instanceof Error ? error.message : 'Unknown error.';
}

/** PostgreSQL's own message and detail may quote the row, so only names are taken from it. */
function describeRejection({ code, schema, table, column, constraint, where }: DatabaseError): string {
  const relation = table
    ? `${schema}.${table}`
    : (/^COPY (.+?), line \d/m.exec(where ?? '')?.[1] ?? 'a table');
  const rule = constraint ?? column;
  const facts = `SQLSTATE ${code}${rule ? `, ${rule}` : ''}`;
  return `PostgreSQL rejected a row of ${relation} (${facts}). Its log has the value; correct it and try again.`;
}
