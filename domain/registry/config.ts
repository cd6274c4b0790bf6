import { z } from 'zod';
import { durationSchema } from '../duration';

export const registrySchema = z.strictObject({
  /** How long a deleted namespace can be restored. */
  purgeAfter: durationSchema.prefault('30d'),
  /** Signs the tokens of the exchange, which is off without it. */
  tokenSecret: z.string().min(32, 'expected at least 32 characters').optional(),
  tokenLifetime: durationSchema.prefault('5m'),
});
export type RegistryConfig = z.infer<typeof registrySchema>;
