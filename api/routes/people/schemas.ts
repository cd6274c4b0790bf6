import { z } from 'zod';
import { RESOURCE_ROLES } from '../../../domain/people/roles';
import { idSchema } from '../../../domain/people/user';
import { organizationParams } from '../organizations';

export const userParams = z.object({ userId: idSchema });
export const memberParams = organizationParams.extend(userParams.shape);
export const resourceParams = organizationParams.extend({ resourceId: idSchema });
export const deletedSchema = z.object({ deleted: z.boolean() });

export const grantShape = {
  role: z.enum(RESOURCE_ROLES).optional(),
  customRoleId: z.int().min(1).optional(),
};
