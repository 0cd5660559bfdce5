import type { Cluster } from '../cluster.ts';

/**
 * Releases the cluster of a test, and rejects if the test must fail although its own assertions held. If it fails for
 * any reason that is known before the release, `report` can first examine the cluster.
 */
export async function finishTest<TestError>(
  cluster: Cluster,
  testError: TestError | undefined,
  report: (error: TestError | Error) => unknown,
): Promise<void> {
  const exitError = await cluster.session.findFinalFailure();
  // The diagnosis of a test that has failed already includes the exit.
  const error = testError ?? exitError;
  try {
    if (error) await report(error);
  } finally {
    await cluster.delete();
  }
  if (exitError && !testError) throw exitError;
}
