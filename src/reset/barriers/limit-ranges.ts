// When its informer has no LimitRange in a namespace, the LimitRanger plugin lists them and caches the result for 30 s
// (liveLookupCache in plugin/pkg/admission/limitranger/admission.go). That result can outlive the LimitRange.
import { buildKey, getResourcePrefix, parseObjectName } from '../../etcd/keys.ts';
import type { EtcdState } from '../../etcd/state.ts';
import { type ApiClient, ApiError } from '../../kube/api.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { Change } from '../../snapshot/difference.ts';
import { AnyObject, Namespace, ObjectMeta } from '../../snapshot/messages.ts';
import { encodeObject } from '../../snapshot/stored-object.ts';
import { logIgnoredError } from '../../support/debug.ts';
import type { StoreSession } from '../store.ts';
import { pollUntil } from './poll.ts';

const INFORMER_TIMEOUT_MS = 1000;
const DEFAULTED_ANNOTATION = 'kubernetes.io/limit-ranger';

/** A mirror pod needs no service account, and this one satisfies the restricted Pod Security Standard. */
const PROBE_POD = {
  metadata: { name: 'kubeling-probe', annotations: { 'kubernetes.io/config.mirror': 'probe' } },
  spec: {
    nodeName: 'kubeling-probe',
    securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
    containers: [
      {
        name: 'none',
        image: 'none',
        securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
      },
    ],
  },
};

const listNamespaces = (keys: Iterable<string>): Set<string> =>
  new Set(
    Iterator.from(keys)
      .filter((key) => getResourcePrefix(key) === 'limitranges')
      .map((key) => parseObjectName(key).namespace as string),
  );

/** Returns the namespaces that had a LimitRange among `writtenKeys`, and have none in `target`. */
export function listLimitRangeNamespaces(writtenKeys: string[], target: EtcdState): string[] {
  const namespaces = listNamespaces(writtenKeys);
  return namespaces.size ? [...namespaces.difference(listNamespaces(target.keys()))] : [];
}

/** Returns the changes that create the missing `namespaces`, since admission rejects a probe in a missing one. */
export const planProbeNamespaces = (namespaces: string[], live: EtcdState): Change[] =>
  namespaces
    .filter((name) => !live.has(buildKey('namespaces', name)))
    .map((name) => {
      const metadata = ObjectMeta.encode({ name, uid: crypto.randomUUID() });
      const raw = AnyObject.patch(Namespace.encode({ status: { phase: 'Active' } }), { metadata });
      return { key: buildKey('namespaces', name), saved: encodeObject({ apiVersion: 'v1', kind: 'Namespace' }, raw) };
    });

/** Returns the result of a dry run, or undefined if admission rejects it. */
const sendDryRun = (api: ApiClient, path: string, body: object, signal: AbortSignal): Promise<KubeObject | undefined> =>
  api
    .post<KubeObject>(path, body, { query: { dryRun: 'All' }, signal })
    .catch((error) => (error instanceof ApiError ? logIgnoredError('LimitRange probe')(error) : Promise.reject(error)));

export async function isClaimAdmitted(
  api: ApiClient,
  namespace: string,
  storage: string,
  signal: AbortSignal,
): Promise<boolean> {
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } };
  const path = `/api/v1/namespaces/${namespace}/persistentvolumeclaims`;
  return !!(await sendDryRun(api, path, { metadata: { name: 'kubeling-probe' }, spec }, signal));
}

/** Returns whether admission applies no limit in any of `namespaces`. Every kind of limit affects one of the probes. */
export async function waitForNoLimits({ controlPlane, signal }: StoreSession, namespaces: string[]): Promise<boolean> {
  const api = await controlPlane.getApiClient();
  const waitForNamespace = (namespace: string): Promise<boolean> =>
    pollUntil(`no limits in namespace ${namespace}`, { timeoutMs: INFORMER_TIMEOUT_MS, signal }, async (signal) => {
      const [pod, ...claimResults] = await Promise.all([
        sendDryRun(api, `/api/v1/namespaces/${namespace}/pods`, PROBE_POD, signal),
        ...['1', '7Ei'].map((storage) => isClaimAdmitted(api, namespace, storage, signal)),
      ]);
      return !!pod && !pod.metadata.annotations?.[DEFAULTED_ANNOTATION] && claimResults.every(Boolean);
    });
  return (await Promise.all(namespaces.map(waitForNamespace))).every(Boolean);
}
