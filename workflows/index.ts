export { settleReservation } from './claims';
export { evacuateCell } from './evacuation';
export { freezeOrganization } from './freeze';
export { organizationLifecycle } from './lifecycle';
export { moveOrganization } from './move';
export { deliverNotice } from './notice';
export { retireSource } from './retire';
export { hardDeleteOrganization } from './erasure';
