import { anchorRoutes } from './anchors';
import { namespaceRoutes } from './namespaces';
import { repositoryRoutes } from './repositories';
import { servingRoutes } from './serving';

export const registryRoutes = [...namespaceRoutes, ...anchorRoutes, ...repositoryRoutes, ...servingRoutes];
