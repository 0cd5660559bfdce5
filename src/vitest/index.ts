import { test as base, inject, type TestAPI } from 'vitest';
import type { Cluster } from '../library/cluster.ts';
import type { ClusterConfig } from '../library/settings.ts';
import { ClusterProvider, type SetupFunction, type WorkerContext } from '../library/testing/cluster-provider.ts';
import { finishTest } from '../library/testing/finish-test.ts';
import { UsageError } from '../support/errors.ts';
import './plugin-context.ts';

export interface ClusterFixtures {
  /** A clean cluster for the exclusive use of this test. */
  cluster: Cluster;
}

export type TestOptions = ClusterConfig & {
  /** Runs once per file. Each test starts from a checkpoint of the resulting state. */
  setUp?: SetupFunction;
};

function getWorkerContext(): WorkerContext {
  const context = inject('kubeling');
  if (context) return { ...context, workerId: String(process.env.VITEST_POOL_ID) };
  throw new UsageError(
    "kubeling/vitest needs its plugin. In the vitest config, import { kubeling } from 'kubeling/vitest/plugin' and add kubeling() to plugins.",
  );
}

/** Returns a `test` whose clusters override these fields of the plugin's config, or share an expensive set-up. */
export function testWith({ setUp, ...config }: TestOptions): TestAPI<ClusterFixtures> {
  return base.extend<ClusterFixtures & { clusterProvider: ClusterProvider }>({
    clusterProvider: [
      // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern
      async ({}, use) => {
        const provider = new ClusterProvider(getWorkerContext(), config, setUp);
        await use(provider);
        await provider.close();
      },
      { scope: 'file' },
    ],
    cluster: [
      async ({ clusterProvider, task }, use) => {
        const report = async (error: { message: string }, cluster: Cluster) =>
          (await import('./failure-report.ts')).reportFailure(error, cluster, task, getWorkerContext().artifacts);
        const cluster = await clusterProvider.acquire(report);
        await use(cluster);
        const testError = task.result?.state === 'fail' ? task.result.errors?.at(-1) : undefined;
        await finishTest(cluster, testError, (error) => task.fails || report(error, cluster));
      },
      { auto: true },
    ],
  }) as unknown as TestAPI<ClusterFixtures>;
}

export const test: TestAPI<ClusterFixtures> = testWith({});

export { test as it };
