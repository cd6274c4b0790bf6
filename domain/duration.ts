import ms from 'ms';
import { z } from 'zod';

const HINT = 'expected a duration with a unit, such as 500ms, 30s, 2m or 24h';

/** Parses to milliseconds. A bare number is refused, since its unit would be a guess. */
export const durationSchema = z
  .string({ error: HINT })
  .regex(/^\d.*[a-z]$/i, HINT)
  .transform((text) => ms(text as ms.StringValue))
  .pipe(z.number({ error: HINT }));
