import { botRoutes } from './bots';
import { departureRoutes } from './departures';
import { invitationRoutes } from './invitations';
import { memberRoutes } from './members';
import { membershipRoutes } from './memberships';
import { resourceRoutes } from './resources';
import { roleRoutes } from './roles';
import { seatRoutes } from './seats';
import { userRoutes } from './users';

export const peopleRoutes = [
  ...userRoutes,
  ...botRoutes,
  ...memberRoutes,
  ...departureRoutes,
  ...resourceRoutes,
  ...membershipRoutes,
  ...invitationRoutes,
  ...roleRoutes,
  ...seatRoutes,
];
