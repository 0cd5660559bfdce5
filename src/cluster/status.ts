import { openRuntime } from '../runtime/open.ts';
import type { Runtime } from '../spec/runtime.ts';
import { getErrorMessage } from '../support/errors.ts';
import {
  type ClusterRecord,
  findRuntimeKind,
  formatCommand,
  getClusterDirectory,
  getKubeVersion,
  listClusterNames,
  readRecord,
} from './record.ts';
import { wasResetKilled } from './reset-status.ts';

export type Status = 'running' | 'stopped' | 'degraded';

export interface ComponentStatus {
  name: string;
  status: Status;
  pid?: number;
}

export interface ClusterSummary {
  name: string;
  runtime: string;
  kubeVersion: string;
  /** `damaged` means that its record cannot be used. Its `kubeVersion` is then empty. */
  status: Status | 'damaged';
  /** Of a degraded cluster: the components that do not run. */
  down?: string[];
  /** Of a degraded or damaged cluster: the cause, if it is not a stopped component. */
  problem?: string;
}

export function openClusterRuntime(
  { name, id, ephemeral, settings }: ClusterRecord,
  directory: string,
): Promise<Runtime> {
  return openRuntime(settings.runtime, {
    name,
    id,
    directory,
    ephemeral,
    source: settings.source,
    host: settings.host,
  });
}

export async function getComponentStatuses({
  specs,
  runtime,
}: {
  specs: ClusterRecord['specs'];
  runtime: Runtime;
}): Promise<ComponentStatus[]> {
  const running = await runtime.listRunning();
  return specs.map(({ name }) => ({
    name,
    status: Object.hasOwn(running, name) ? 'running' : 'stopped',
    ...running[name],
  }));
}

const getSummaryFields = (record: ClusterRecord) => ({
  name: record.name,
  runtime: record.settings.runtime,
  kubeVersion: getKubeVersion(record),
});

export async function summarizeCluster(record: ClusterRecord, runtime: Runtime): Promise<ClusterSummary> {
  const components = await getComponentStatuses({ specs: record.specs, runtime });
  const down = components.filter(({ status }) => status !== 'running').map(({ name }) => name);
  const summary = getSummaryFields(record);
  if (down.length === components.length) return { ...summary, status: 'stopped' };
  if (wasResetKilled(getClusterDirectory(record.name))) {
    const problem = `a reset was killed; run ${formatCommand(record.name, 'reset')}`;
    return { ...summary, status: 'degraded', down, problem };
  }
  // A partially created or deleted cluster is unusable, even if its components run.
  return down.length || record.phase !== 'created'
    ? { ...summary, status: 'degraded', down }
    : { ...summary, status: 'running' };
}

async function summarizeByName(name: string): Promise<ClusterSummary | undefined> {
  const directory = getClusterDirectory(name);
  let record: ClusterRecord | undefined;
  try {
    record = readRecord(directory);
  } catch (error) {
    const runtime = findRuntimeKind(directory) ?? '';
    return { name, runtime, kubeVersion: '', status: 'damaged', problem: getErrorMessage(error) };
  }
  if (!record) return undefined;
  const runtime = await openClusterRuntime(record, directory);
  return summarizeCluster(record, runtime)
    .catch(
      (error): ClusterSummary => ({ ...getSummaryFields(record), status: 'degraded', problem: getErrorMessage(error) }),
    )
    .finally(() => runtime.close());
}

export async function summarizeAllClusters(): Promise<ClusterSummary[]> {
  return (await Promise.all(listClusterNames().map(summarizeByName))).filter((summary) => summary !== undefined);
}
