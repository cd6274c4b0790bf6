/** Every stable error code, with the HTTP status that it is sent with. */
export const ERROR_STATUS = {
  invalid_request: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  organization_not_found: 404,
  operation_not_found: 404,
  user_not_found: 404,
  namespace_not_found: 404,
  namespace_conflict: 409,
  already_member: 409,
  last_owner: 409,
  cannot_join: 409,
  member_conflict: 409,
  visibility_conflict: 409,
  not_empty: 409,
  illegal_transition: 409,
  operation_in_progress: 409,
  operation_ended: 409,
  decision_not_expected: 409,
  organization_held: 409,
  organization_conflict: 409,
  claim_taken: 409,
  read_only_mode_off: 409,
  hold_not_found: 409,
  purge_postponed: 409,
  purge_refused: 409,
  request_in_progress: 409,
  workflow_terminated: 409,
  history_too_long: 409,
  too_large: 413,
  idempotency_key_reused: 422,
  cell_not_found: 422,
  invalid_configuration: 422,
  not_installed: 422,
  not_isolable: 422,
  not_movable: 422,
  preflight_failed: 422,
  schema_changed: 422,
  copy_rejected: 422,
  verification_failed: 422,
  erasure_incomplete: 422,
  evacuation_incomplete: 422,
  max_pause_exceeded: 422,
  rate_limited: 429,
  internal: 500,
  unavailable: 503,
} as const;
export type ErrorCode = keyof typeof ERROR_STATUS;

/** An error that trying again will not cure. Its message is safe to show, log and keep in history. */
export class Refusal extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
    this.name = 'Refusal';
  }
}

export function isErrorCode(text: unknown): text is ErrorCode {
  return typeof text === 'string' && Object.hasOwn(ERROR_STATUS, text);
}

/** Whether it tells a caller that they may not, or that there is nothing for them to see. */
export function deniesAccess(code: unknown): boolean {
  return code === 'forbidden' || code === 'not_found';
}

/** Reports all problems at once, so that a person need not fix them one run at a time. */
export function refuseIfAny(code: ErrorCode, heading: string, problems: string[]): void {
  if (problems.length === 0) return;
  throw new Refusal(code, [`${heading}:`, ...new Set(problems)].join('\n  - '));
}
