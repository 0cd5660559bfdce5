import { logIgnoredError, traceStep } from '../support/debug.ts';
import { KubelingError } from '../support/errors.ts';
import { runWithTimeout, waitUntil } from '../support/wait.ts';
import { type ApiClient, ignoreStatus } from './api.ts';
import { discoverGroupResources } from './discovery.ts';
import type { KubeList, KubeObject } from './objects.ts';
import { describeObject } from './origin.ts';
import { getApiGroup, type Resource } from './resources.ts';

const DISCOVERY_TIMEOUT_MS = 60_000;
/** Interval at which the status of an unserved CRD is checked for a permanent failure. */
const STATUS_CHECK_INTERVAL_MS = 300;
const ESTABLISHED_BACKDATE_MS = 6000;

export const isCrd = ({ apiVersion, kind }: KubeObject): boolean =>
  kind === 'CustomResourceDefinition' && getApiGroup(apiVersion) === 'apiextensions.k8s.io';

export function getServedVersions({ spec }: KubeObject): string[] {
  // v1beta1, up to Kubernetes 1.21, also allows a single `version`.
  const versions: { name: string; served?: boolean }[] = Array.isArray(spec?.versions)
    ? spec.versions
    : [{ name: spec?.version, served: true }];
  return versions.filter((version) => version?.served).map(({ name }) => `${spec?.group}/${name}`);
}

function filterMissing(resources: Resource[], crds: KubeObject[]): KubeObject[] {
  const buildDiscoveryKey = (apiVersion: string, names?: Partial<Resource>) =>
    `${apiVersion} ${names?.plural} ${names?.shortNames ?? ''}`;
  const served = new Set(resources.map((resource) => buildDiscoveryKey(resource.apiVersion, resource)));
  return crds.filter(
    (crd) => !getServedVersions(crd).every((version) => served.has(buildDiscoveryKey(version, crd.spec?.names))),
  );
}

/** Returns the CRDs with a version that discovery does not list. */
export async function findUndiscoveredCrds(
  api: ApiClient,
  crds: KubeObject[],
  signal?: AbortSignal,
): Promise<KubeObject[]> {
  if (crds.length === 0) return [];
  const versions = new Set(crds.flatMap(getServedVersions));
  return filterMissing(await discoverGroupResources(api, (version) => versions.has(version), signal), crds);
}

/** Waits until every client finds these CRDs. The apiserver lists a CRD in discovery only once it serves it. */
export async function waitUntilServed(api: ApiClient, crds: KubeObject[], parent?: AbortSignal): Promise<void> {
  let pending = crds;
  let nextStatusCheckAt = Date.now() + STATUS_CHECK_INTERVAL_MS;
  const createError = () =>
    new KubelingError(
      `Still not served after ${DISCOVERY_TIMEOUT_MS / 1000} s: ${pending.map(describeObject).join(', ')}.\n` +
        'See `kubeling logs kube-apiserver`.',
    );
  await runWithTimeout({ timeoutMs: DISCOVERY_TIMEOUT_MS, createError, signal: parent }, async (signal) => {
    const allDiscovered = async () => {
      pending = await findUndiscoveredCrds(api, pending, signal);
      if (pending[0] && Date.now() > nextStatusCheckAt) {
        await assertCrdCanBeServed(api, pending[0], signal);
        nextStatusCheckAt = Date.now() + STATUS_CHECK_INTERVAL_MS;
      }
      return pending.length === 0;
    };
    await traceStep(`wait for ${crds.length} CRDs to be served`, () =>
      waitUntil(allDiscovered, { signal, intervalMs: 5 }),
    );
  });
}

/** The longest wait for a changed schema. An unchanged CRD whose status was written since never gives the signal. */
export const SCHEMA_LAG_MS = 500;

/**
 * Waits until the apiserver validates with the schema of the stored `crd`. It replaces the kind's watch cache together
 * with its schema (updateCustomResourceDefinition in apiextensions-apiserver/pkg/apiserver/customresource_handler.go),
 * and a new cache starts at a revision that is not older than the CRD's.
 */
export async function waitForSchema(api: ApiClient, crd: KubeObject, parent?: AbortSignal): Promise<void> {
  const [apiVersion] = getServedVersions(crd);
  if (!apiVersion) return;
  const timeout = AbortSignal.timeout(SCHEMA_LAG_MS);
  const signal = parent ? AbortSignal.any([parent, timeout]) : timeout;
  const query = { resourceVersion: 0, fieldSelector: 'metadata.name=kubeling-probe' };
  const hasNewCache = async () => {
    const { metadata } = await api.get<KubeList>(`/apis/${apiVersion}/${crd.spec.names.plural}`, { query, signal });
    return Number(metadata.resourceVersion) >= Number(crd.metadata.resourceVersion);
  };
  // The list also fails while a conversion webhook is not running, which must not fail the apply of its Deployment.
  await waitUntil(hasNewCache, { signal, intervalMs: 2 }).catch(logIgnoredError(`waiting for ${describeObject(crd)}`));
}

/**
 * For 5 s after a CRD is established, the apiserver delays each create of its objects by 2 s, for the benefit of other
 * apiservers (apiextensions-apiserver/pkg/apiserver/customresource_handler.go). There are none here, so the
 * Established condition is backdated.
 */
export async function backdateEstablishedCondition(
  api: ApiClient,
  crd: KubeObject,
  signal?: AbortSignal,
): Promise<void> {
  const condition = '/status/conditions/1';
  const patch = [
    { op: 'test', path: `${condition}/type`, value: 'Established' },
    {
      op: 'replace',
      path: `${condition}/lastTransitionTime`,
      value: new Date(Date.parse(`${crd.metadata.creationTimestamp}`) - ESTABLISHED_BACKDATE_MS).toISOString(),
    },
  ];
  // If the conditions are in another order, or a webhook rejects the patch, the first creates are only slower.
  await api
    .patch(`${getCrdPath(crd)}/status`, 'json', patch, { signal })
    .catch(ignoreStatus(400, 403, 404, 409, 422, 500));
}

const getCrdPath = ({ apiVersion, metadata }: KubeObject) =>
  `/apis/${apiVersion}/customresourcedefinitions/${metadata.name}`;

async function assertCrdCanBeServed(api: ApiClient, crd: KubeObject, signal: AbortSignal): Promise<void> {
  const { metadata, status } = await api.get(getCrdPath(crd), {
    signal,
  });
  const conditions: { type: string; status: string; message: string }[] = status?.conditions ?? [];
  const conflict = conditions.find((condition) => condition.type === 'NamesAccepted' && condition.status === 'False');
  if (conflict) {
    throw new KubelingError(`${describeObject(crd)} cannot be served: ${conflict.message}. Give it other names.`);
  }
  if (metadata.deletionTimestamp) {
    throw new KubelingError(
      `${describeObject(crd)} is being deleted. Wait until the deletion finishes, and apply it again.`,
    );
  }
}
