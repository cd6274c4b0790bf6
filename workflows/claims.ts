import { continueAsNew, sleep, workflowInfo } from '@temporalio/workflow';
import type { Reservation } from '../domain/topology';
import { long } from './steps';

// A record is nearly always written by the request that claimed its name, or never.
const FIRST_REST_MS = 250;
const LONGEST_REST_MS = 30_000;

/** Looks for the records of reserved claims until each claim is confirmed or released. */
export async function settleReservation(reservation: Reservation, restMs = FIRST_REST_MS): Promise<void> {
  do {
    if (workflowInfo().continueAsNewSuggested)
      await continueAsNew<typeof settleReservation>(reservation, restMs);
    await sleep(restMs);
    restMs = Math.min(restMs * 2, LONGEST_REST_MS);
  } while (!(await long.settleClaims(reservation.organizationId, reservation.id)));
}
