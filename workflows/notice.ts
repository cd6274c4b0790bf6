import {
  CancellationScope,
  ParentClosePolicy,
  proxyActivities,
  startChild,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { Activities } from '../activities';
import type { Blocker } from '../domain/blockers';
import type { Notice, NoticeStatus } from '../domain/hooks';
import type { OperationRef } from '../domain/operation';
import { brief } from './steps';

const { sendNotice } = proxyActivities<Activities>({
  startToCloseTimeout: '30s',
  scheduleToCloseTimeout: '3 days',
  retry: { initialInterval: '1s', maximumInterval: '1m' },
});

/** Tells a person. Delivery is a workflow of its own, so that the operation never waits for the receiver. */
export function notify(
  operation: OperationRef,
  status: NoticeStatus,
  blockers: Blocker[] = [],
): Promise<void> {
  return CancellationScope.nonCancellable(async () => {
    const notice = await brief.draftNotice(operation, status, blockers);
    if (!notice) return;
    await startChild(deliverNotice, {
      workflowId: `notice-${uuid4()}`,
      args: [notice],
      parentClosePolicy: ParentClosePolicy.ABANDON,
    });
  });
}

export function deliverNotice(notice: Notice): Promise<void> {
  return sendNotice(notice.operation.organizationId, workflowInfo().workflowId, notice);
}
