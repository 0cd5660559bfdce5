import { once } from 'node:events';
import { beforeEach, expect, type Mock, test, vi } from 'vitest';
import { Session } from './session.ts';

const waitForAbort = (signal) => once(signal, 'abort').then(() => signal.throwIfAborted());

let session: Session;
let check: Mock;
beforeEach(() => {
  session = new Session({});
  check = vi.fn();
  // The check at the start of a wait omits the components.
  session.findFailure = async (options) => (options ? undefined : check());
});

test('concurrent waits share one check for exits, and its failure rejects them all', async () => {
  const failure = new Error('exited');
  check.mockReturnValue(failure);
  const results = await Promise.allSettled(
    Array.from({ length: 50 }, () => session.guardWait(undefined, waitForAbort)),
  );
  expect(results).toEqual(Array(50).fill({ status: 'rejected', reason: failure }));
  expect(check).toHaveBeenCalledOnce();
});

test('a wait is still guarded after the waits before it have ended', async () => {
  check.mockReturnValue(new Error('exited'));
  await session.guardWait(undefined, async () => {});
  const first = session.guardWait(undefined, async () => {});
  const second = session.guardWait(undefined, waitForAbort);
  await first;
  await expect(second).rejects.toThrow('exited');
});
