import { expect, onTestFinished, test, vi } from 'vitest';
import type { SimulatorClient } from './client.ts';
import { LeaseRenewer } from './leases.ts';
import type { NodeRecord } from './nodes.ts';

/** How often each node's lease is renewed in one grace period. The first node has failed. */
async function countRenewals(nodes: number, gracePeriodMs: number): Promise<number[]> {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const counts = Array(nodes).fill(0);
  const apply = async (_resource: string, path: string) => void counts[Number(path.split('/').at(-1))]++;
  const leases = new LeaseRenewer({ apply } as unknown as SimulatorClient, gracePeriodMs);
  for (let index = 0; index < nodes; index++) {
    leases.updateNode(`${index}`, { name: `${index}`, isFailed: index === 0 } as NodeRecord);
  }
  await vi.advanceTimersByTimeAsync(gracePeriodMs);
  return counts;
}

test("a small cluster's leases are created at once and renewed every 10 s, except a failed node's", async () => {
  expect(await countRenewals(3, 600_000)).toEqual([0, 61, 61]);
});

test.each([40_000, 600_000])(
  'many nodes are renewed four times each in a grace period of %i ms',
  async (gracePeriodMs) => {
    const [, ...counts] = await countRenewals(400, gracePeriodMs);
    expect(Math.min(...counts)).toBe(4);
    expect(Math.max(...counts)).toBeLessThanOrEqual(6);
  },
);

test('a large cluster with a long grace period makes no full batches', async () => {
  const [, ...counts] = await countRenewals(360, 7_200_000);
  expect([Math.min(...counts), Math.max(...counts)]).toEqual([4, 6]);
});
