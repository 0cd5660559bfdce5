import { expect, test } from 'vitest';
import { parseWorkQueueTotals } from './work-queues.ts';

const getTotals = (queues: Record<string, [added: number, done: number]>) =>
  parseWorkQueueTotals((family) =>
    Object.entries(queues).map(([name, [added, done]]) => ({
      labels: { name },
      value: family === 'workqueue_adds_total' ? added : done,
    })),
  );

test('the token controller, which starts before all others, does not show that work has begun', () => {
  const totals = getTotals({ serviceaccount_tokens_service: [4, 4], serviceaccount: [0, 0] });
  expect(totals).toEqual({ addCount: 4, busyQueues: [], hasSynced: false });
});

test('counts what is queued or in progress, except by the garbage collector', () => {
  const totals = getTotals({ serviceaccount: [4, 4], replicaset: [9, 7], garbage_collector_graph_changes: [9, 1] });
  expect(totals).toEqual({ addCount: 13, busyQueues: ['replicaset'], hasSynced: true });
});

test.each(['ipaddresses', 'ca_cert_publisher_cluster_trust_bundles'])(
  'work has not begun while the queue %s waits for its first list',
  (name) => {
    expect(getTotals({ serviceaccount: [4, 4], [name]: [0, 0] })).toMatchObject({ hasSynced: false });
    expect(getTotals({ serviceaccount: [4, 4], [name]: [1, 0] })).toMatchObject({
      hasSynced: true,
      busyQueues: [name],
    });
  },
);
