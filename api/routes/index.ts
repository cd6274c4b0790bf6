import { enforcementRoutes } from './enforcement';
import { erasureRoutes } from './erasures';
import { evacuationRoutes } from './evacuations';
import { holdRoutes } from './holds';
import { isolationRoutes } from './isolation';
import { lifecycleRoutes } from './lifecycle';
import { moveRoutes } from './moves';
import { operationRoutes } from './operations';
import { organizationRoutes } from './organizations';
import { peopleRoutes } from './people';
import { readinessRoutes } from './readiness';
import { registryRoutes } from './registry';
import { topologyRoutes } from './topology';

export const ROUTES = [
  ...topologyRoutes,
  ...peopleRoutes,
  ...organizationRoutes,
  ...lifecycleRoutes,
  ...holdRoutes,
  ...enforcementRoutes,
  ...readinessRoutes,
  ...erasureRoutes,
  ...isolationRoutes,
  ...moveRoutes,
  ...evacuationRoutes,
  ...operationRoutes,
  ...registryRoutes,
];
