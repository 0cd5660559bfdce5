// Waits until the components that cache the cluster's state agree with etcd.
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { formatCommand } from '../../cluster/record.ts';
import { hasKubernetesFeature } from '../../components/versions.ts';
import { getResourceName, getResourcePrefix, parseObjectName } from '../../etcd/keys.ts';
import type { RequestOptions } from '../../kube/http.ts';
import type { Change } from '../../snapshot/difference.ts';
import { summarizeObject } from '../../snapshot/stored-object.ts';
import type { ComponentSpec } from '../../spec/component.ts';
import { traceStep } from '../../support/debug.ts';
import { indentLines, KubelingError } from '../../support/errors.ts';
import type { StoreSession } from '../store.ts';
import { waitForDiscovery } from './discovery.ts';
import { refreshAllocators, waitForActiveNamespace, waitForEnforcement } from './markers.ts';
import { pollUntil } from './poll.ts';

const REPAIR_TIMEOUT_MS = 5000;
/** There can be hundreds of custom resources, and the length of a URL is limited. */
const MAX_RESOURCES_IN_QUERY = 100;

async function requestResync(
  controlPlane: ControlPlane,
  { name, resync }: ComponentSpec,
  options: RequestOptions,
): Promise<void> {
  if (!resync) return;
  // The simulator's pause ends when its socket closes, which an aborted probe on that socket would cause.
  const client = await controlPlane.connect(name, resync, 'resync');
  const { status, body } = await traceStep(`POST ${resync.path} of ${name}`, () =>
    client.send('POST', resync.path, options),
  );
  if (status === 200) return;
  throw new KubelingError(
    `Component "${name}" failed to resync to the restored state: POST ${resync.path} returned HTTP ${status}.\n` +
      `${indentLines(body.toString().trim())}\nCheck \`${formatCommand(controlPlane.name, `logs ${name}`)}\`.`,
  );
}

/** Suspends the simulator's writes until its next resync, so that it does not update pods while they are reverted. */
export const pauseSimulator = ({ controlPlane, signal }: StoreSession): Promise<void> =>
  requestResync(controlPlane, controlPlane.getSpec('simulator'), { query: { hold: true }, signal });

export const resumeSimulator = (controlPlane: ControlPlane, revision: number, signal: AbortSignal): Promise<void> =>
  requestResync(controlPlane, controlPlane.getSpec('simulator'), { query: { revision }, signal });

/**
 * The apiserver creates the missing IPAddress of a restored Service (pkg/registry/core/service/ipallocator/controller/
 * repairip.go). Until then it may not have seen the Service, and would delete the saved IPAddress as a leak. Returns
 * whether it did so in time.
 */
export async function waitForIpAddressRepair(
  { etcd, cache, signal }: StoreSession,
  changes: Change[],
): Promise<boolean> {
  const filterMissing = (prefix: string) =>
    changes.filter(({ key, live }) => !live && getResourcePrefix(key) === prefix);
  const addresses = filterMissing('ipaddresses');
  if (addresses.length === 0 || filterMissing('services/specs').length === 0) return true;
  return pollUntil('the repair of IPAddresses', { timeoutMs: REPAIR_TIMEOUT_MS, signal }, async () => {
    await cache.refresh(etcd);
    return addresses.every(({ key }) => cache.entries.has(key));
  });
}

const reactivatesNamespace = ({ key, saved, live }: Change): boolean =>
  getResourcePrefix(key) === 'namespaces' &&
  !!saved &&
  !!live &&
  summarizeObject(live).isTerminating &&
  !summarizeObject(saved).isTerminating;

/** Waits until the apiserver applies the `reverted` changes. Returns a description of what it could not verify. */
export async function waitForApiserverSync(
  { controlPlane, cache, signal }: StoreSession,
  reverted: Change[],
): Promise<string | undefined> {
  const api = await controlPlane.getApiClient();
  const keys = [...new Set(reverted.map(({ key }) => key))];
  // waitForNoLimits covers a removed LimitRange.
  const enforced = reverted.filter(({ key, saved }) => saved || getResourcePrefix(key) !== 'limitranges');
  const prefixes = new Set(enforced.map(({ key }) => getResourcePrefix(key)));
  const [isDiscovered, ...admissionResults] = await Promise.all([
    waitForDiscovery(api, keys, cache.entries, signal),
    waitForEnforcement(api, prefixes, signal),
    ...reverted
      .filter(reactivatesNamespace)
      .map(({ key }) => waitForActiveNamespace(api, parseObjectName(key).name, signal)),
  ]);
  if (!isDiscovered) return 'discovery does not show the saved state';
  if (!admissionResults.every(Boolean)) return 'RBAC or admission could not be verified';
  const hasCachedAllocators =
    prefixes.has('ranges') && hasKubernetesFeature('allocatorsTrustMemory', controlPlane.kubeVersion);
  return hasCachedAllocators && !(await refreshAllocators(api, signal))
    ? 'its allocators could not be refreshed'
    : undefined;
}

/** `prefixes` are those of the reverted keys, if they are known. `lastWriteRevisions` is by prefix. */
export async function resyncComponents(
  { controlPlane, cache, signal }: StoreSession,
  prefixes: Set<string> | undefined,
  lastWriteRevisions: Map<string, number>,
): Promise<void> {
  const resources =
    !prefixes || prefixes.size > MAX_RESOURCES_IN_QUERY ? undefined : [...prefixes].map(getResourceName).join(',');
  // A prefix with a dot has a group, and its resource may have the name of a built-in one.
  const builtIn = [...lastWriteRevisions].filter(([prefix]) => !prefix.includes('.'));
  const lastWrites = Object.fromEntries(builtIn.map(([prefix, revision]) => [getResourceName(prefix), revision]));
  const query = { revision: cache.revision, resources, lastWrites: prefixes && JSON.stringify(lastWrites) };
  await Promise.all(controlPlane.specs.map((spec) => requestResync(controlPlane, spec, { query, signal })));
}
