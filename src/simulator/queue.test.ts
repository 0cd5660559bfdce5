import { expect, test, vi } from 'vitest';
import { ApiError } from '../kube/api.ts';
import { WorkQueue } from './queue.ts';

const createApiError = (code: number) => new ApiError({ code, message: `HTTP ${code}` });
const createQueue = () => new WorkQueue({ get: async <T>() => 'fresh' as T });

test('only the newest job for an object runs, and not before the queue is resumed', async () => {
  const queue = createQueue();
  const reconcile = vi.fn(async () => {});
  queue.add('/a', reconcile, 'old');
  queue.add('/a', reconcile, 'new');
  queue.add('/b', reconcile, 'cancelled');
  queue.cancel('/b');
  await queue.waitUntilIdle();
  expect(reconcile).not.toHaveBeenCalled();
  queue.resume();
  await queue.waitUntilIdle();
  expect(reconcile.mock.calls).toEqual([['new']]);
});

test('a conflict is retried on the current object before the queue is idle, and a 404 is not', async () => {
  const queue = createQueue();
  const reconcile = vi.fn().mockRejectedValueOnce(createApiError(409)).mockRejectedValue(createApiError(404));
  queue.add('/a', reconcile, 'stale');
  queue.resume();
  await queue.waitUntilIdle();
  expect(reconcile.mock.calls).toEqual([['stale'], ['fresh']]);
});

test('a write that keeps failing is retried without keeping the queue busy', async () => {
  vi.spyOn(console, 'error').mockImplementation(() => {});
  const queue = createQueue();
  const reconcile = vi.fn().mockRejectedValueOnce(createApiError(500)).mockResolvedValue(undefined);
  queue.add('/a', reconcile);
  queue.resume();
  await queue.waitUntilIdle();
  expect(reconcile).toHaveBeenCalledTimes(1);
  await vi.waitFor(() => expect(reconcile).toHaveBeenCalledTimes(2), { timeout: 10_000 });
});
