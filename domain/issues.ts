import type { z } from 'zod';

/** A value that does not fit its schema, by its path and without the value. */
export function describeIssue(issue: z.core.$ZodIssue): string {
  const message = issue.code === 'invalid_key' ? issue.issues[0]?.message : issue.message;
  const missing = message?.replace(/^Invalid input: expected \w+, received (undefined|null)$/, 'is missing');
  return `${issue.path.join('.') || 'top level'}: ${missing}`;
}
