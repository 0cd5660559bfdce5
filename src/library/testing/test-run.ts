import { randomUUID } from 'node:crypto';
import type { ClusterConfig } from '../../config/schema/cluster.ts';
import type { TestRun } from '../../pool/daemon/protocol.ts';
import { deleteOrphanedClusters, deleteTestRunClusters } from '../../pool/orphans.ts';
import { getProcessIdentity, isProcessAlive, type ProcessIdentity } from '../../process/identity.ts';
import { UsageError } from '../../support/errors.ts';

/** What the main process of a test runner passes to its workers. */
export interface TestRunContext {
  config: ClusterConfig;
  /** The base directory of the config's relative paths. */
  root: string;
  run: TestRun;
  /** The absolute path of the directory for the artifacts of failed tests. */
  artifacts?: string;
}

/** Starts a test run whose clusters last at most as long as this process. */
export const startTestRun = (): TestRun => ({
  id: randomUUID(),
  main: getProcessIdentity(process.pid) as ProcessIdentity,
});

/** Returns the test run of the runner with this pid. All the processes that join it share its clusters. */
export function joinTestRun(runnerPid: number): TestRun {
  const main = getProcessIdentity(runnerPid);
  if (!main) throw new UsageError(`runnerPid is ${runnerPid}, which is not a running process.`);
  return { id: `${main.pid}_${main.startToken}`, main };
}

export const isTestRunActive = ({ main }: TestRun): boolean => isProcessAlive(main);

export const endTestRun = ({ id }: TestRun): Promise<void> => deleteTestRunClusters(id).then(deleteOrphanedClusters);
