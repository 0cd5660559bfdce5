import { existsSync, statfsSync } from 'node:fs';
import { freemem } from 'node:os';
import { findSourceTitle } from '../artifacts/binaries.ts';
import { PROGRAMS } from '../artifacts/catalog.ts';
import { CLUSTER_DISK_MIB } from '../cluster/disk-space.ts';
import { validateUserKubeconfig } from '../cluster/kubeconfigs.ts';
import { KubectlNotCachedError } from '../cluster/manifests.ts';
import { summarizeAllClusters } from '../cluster/status.ts';
import { buildSpecs } from '../components/all.ts';
import type { Settings } from '../config/schema/cluster.ts';
import { withKubeconfigLock } from '../kubeconfig/lock.ts';
import type { Runtime } from '../spec/runtime.ts';
import { getCacheDirectory, getHomeDirectory } from '../support/directories.ts';
import { getErrorMessage, KubelingError } from '../support/errors.ts';
import { APISERVER } from '../support/names.ts';
import { findFreePort, LOOPBACK } from '../support/ports.ts';
import { hasRealGroup } from '../support/real-nodes.ts';
import { isMinorRelease } from '../support/semantic-version.ts';
import { MIB } from '../support/units.ts';
import { runWithTimeout } from '../support/wait.ts';
import { findWritableAncestor } from '../support/writable.ts';
import { withDryRunCluster } from './dry-run.ts';
import { readSettingsManifests } from './manifests.ts';
import { resolveArtifacts } from './plan.ts';

export interface Finding {
  check: string;
  /** `fail`: a create with these settings would fail. `warn`: it would succeed, but something needs attention. */
  status: 'ok' | 'warn' | 'fail';
  /** What was found, and how to fix it. */
  detail: string;
}

type CheckResult = Omit<Finding, 'check'>;
type Check = (settings: Settings, signal: AbortSignal) => CheckResult | Promise<CheckResult>;

const CHECK_TIMEOUT_MS = 30_000;
const CLUSTER_MEMORY_MIB = 600;
const BINARIES_DISK_MIB = 1000;

const createOkResult = (detail: string): CheckResult => ({ status: 'ok', detail });
const createWarningResult = (detail: string): CheckResult => ({ status: 'warn', detail });

function checkFreeSpace(directory: string, neededMib: number, variable: string): CheckResult {
  const alternative = `or set ${variable} to another directory`;
  try {
    const { bavail, bsize } = statfsSync(findWritableAncestor(directory));
    const free = Math.floor((bavail * bsize) / MIB);
    if (free >= neededMib) return createOkResult(directory);
    return createWarningResult(
      `${directory} has ${free} MiB free, and may need ${neededMib}. Free some space, ${alternative}.`,
    );
  } catch (error) {
    throw new KubelingError(
      `Cannot write in ${directory}: ${getErrorMessage(error)}\nMake it writable, ${alternative}.`,
    );
  }
}

const checkBinaries: Check = (settings, signal) =>
  withDryRunCluster(settings, async (controlPlane) => {
    // A dry run only guesses the patch of a minor version that is not in the cache.
    const requested = settings.kubeVersion;
    const kubeVersion = isMinorRelease(requested)
      ? await controlPlane.runtime.findLatestPatch(requested, { signal })
      : requested;
    const { artifacts } = await resolveArtifacts(controlPlane, { ...settings, kubeVersion }, { signal, dryRun: true });
    const found = Object.entries(artifacts);
    const missing = found.filter(([, { location }]) => !existsSync(location));
    const unversioned = found.find(([name, { version }]) => PROGRAMS.has(name) && !version);
    if (unversioned)
      return createWarningResult(
        `${unversioned[1].location} does not report a version. Check that it runs on this machine.`,
      );
    if (!missing[0]) {
      return createOkResult(found.flatMap(([name, { version }]) => (version ? `${name} ${version}` : [])).join(', '));
    }
    const [name, { version = '' }] = missing.find(([each]) => each === APISERVER) ?? missing[0];
    const source = await findSourceTitle({ name, version }, { signal, source: settings.source });
    const cache = checkFreeSpace(getCacheDirectory(), BINARIES_DISK_MIB, 'KUBELING_CACHE');
    const names = missing.map(([each]) => each).join(', ');
    return cache.status === 'ok'
      ? createOkResult(`To be fetched from ${source}: ${names}. \`kubeling fetch\` does it now.`)
      : cache;
  });

function checkMemory(): CheckResult {
  const free = Math.floor(freemem() / MIB);
  const advice = `A cluster takes about ${CLUSTER_MEMORY_MIB}. Stop other clusters or programs.`;
  return free >= CLUSTER_MEMORY_MIB
    ? createOkResult(`${free} MiB available`)
    : createWarningResult(`Only ${free} MiB available. ${advice}`);
}

const COMMON_CHECKS: Record<string, Check> = {
  state: () => checkFreeSpace(getHomeDirectory(), CLUSTER_DISK_MIB, 'KUBELING_HOME'),
  async loopback() {
    await findFreePort();
    return createOkResult(`Can listen on ${LOOPBACK}`);
  },
  async kubeconfig(settings) {
    const file = await validateUserKubeconfig(settings.kubeconfig);
    if (existsSync(`${file}.lock`)) await withKubeconfigLock(file, async () => {});
    return createOkResult(file);
  },
  async clusters() {
    const clusters = await summarizeAllClusters();
    const damaged = clusters.filter(({ status }) => status === 'damaged');
    if (damaged.length)
      return createWarningResult(damaged.map(({ name, problem }) => `${name} is damaged: ${problem}`).join('\n'));
    const degraded = clusters.filter(({ status }) => status === 'degraded').map(({ name }) => name);
    if (degraded.length === 0)
      return createOkResult(clusters.map(({ name, status }) => `${name} is ${status}`).join(', ') || 'None');
    return createWarningResult(
      `Degraded: ${degraded.join(', ')}. Repair each with \`kubeling start cluster --name NAME\`, or delete it.`,
    );
  },
};

const checkManifests: Check = (settings, signal) =>
  readSettingsManifests(settings, { signal, dryRun: true }).then(
    (objects) => createOkResult(`${objects.length} objects`),
    (error) => (error instanceof KubectlNotCachedError ? createWarningResult(error.message) : Promise.reject(error)),
  );

const checkRealNodes: Check = (settings, signal) =>
  withDryRunCluster(settings, async (controlPlane) => {
    const specs = buildSpecs(await resolveArtifacts(controlPlane, settings, { signal, dryRun: true }));
    const host = await (await import('../cluster/real-nodes/commands.ts')).openNodeHost(controlPlane);
    const nodes = specs.filter(({ node }) => node);
    return createOkResult(await host.checkRequirements(nodes, { signal, probes: true }));
  });

/** Checks this machine's prerequisites for a create with `settings`. It starts no cluster and downloads nothing. */
export const runDoctorChecks = (settings: Settings, signal: AbortSignal): Promise<Finding[]> =>
  withDryRunCluster(settings, ({ runtime }) => runChecks(getRuntimeChecks(runtime), settings, signal));

/** A runtime without a backend runs its programs on this machine. */
const getRuntimeChecks = ({ backend }: Runtime): Record<string, Check> =>
  backend
    ? { [backend.name]: async (_settings, signal) => createOkResult(await backend.checkAccess(signal)) }
    : { binaries: checkBinaries, memory: checkMemory };

function runChecks(runtimeChecks: Record<string, Check>, settings: Settings, signal: AbortSignal): Promise<Finding[]> {
  const checks = {
    ...runtimeChecks,
    ...COMMON_CHECKS,
    ...(hasRealGroup(settings.nodes) && { 'real nodes': checkRealNodes }),
    ...(settings.manifests.length > 0 && { manifests: checkManifests }),
  };
  const createError = () =>
    new KubelingError(`No response within ${CHECK_TIMEOUT_MS / 1000} s. Check the network and any proxy.`);
  return Promise.all(
    Object.entries(checks).map(async ([check, run]): Promise<Finding> => {
      try {
        return {
          check,
          ...(await runWithTimeout({ timeoutMs: CHECK_TIMEOUT_MS, createError, signal }, async (each) =>
            run(settings, each),
          )),
        };
      } catch (error) {
        signal.throwIfAborted();
        return { check, status: 'fail', detail: getErrorMessage(error) };
      }
    }),
  );
}
