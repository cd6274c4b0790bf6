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
import type { EvacuationNoticeStatus, Notice, NoticeStatus } from '../domain/hooks';
import type { OperationRef } from '../domain/operation';
import { childLabels } from './labels';
import { brief } from './steps';

const { sendNotice } = proxyActivities<Activities>({
  startToCloseTimeout: '30s',
  scheduleToCloseTimeout: '3 days',
  retry: { initialInterval: '1s', maximumInterval: '1m' },
});

export function notify(
  operation: OperationRef,
  status: NoticeStatus,
  blockers: Blocker[] = [],
): Promise<void> {
  return CancellationScope.nonCancellable(async () =>
    post(await brief.draftNotice(operation, status, blockers)),
  );
}

export async function notifyOfEvacuation(id: string, status: EvacuationNoticeStatus): Promise<void> {
  await post(await brief.draftEvacuationNotice(id, status));
}

/** Tells a person. Delivery is a workflow of its own, so that the sender never waits for the receiver. */
async function post(notice: Notice | null): Promise<void> {
  if (!notice) return;
  await startChild(deliverNotice, {
    ...childLabels(`${notice.type} notice`),
    workflowId: `notice-${uuid4()}`,
    args: [notice],
    parentClosePolicy: ParentClosePolicy.ABANDON,
  });
}

export function deliverNotice(notice: Notice): Promise<void> {
  const subject =
    'operation' in notice ? notice.operation.organizationId : `evacuation ${notice.evacuation.id}`;
  return sendNotice(subject, workflowInfo().workflowId, notice);
}
