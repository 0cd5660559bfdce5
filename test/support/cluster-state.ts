// Reads a whole cluster through its API, which shares no code with the way that it is restored.
import { ApiClient } from '../../src/kube/api.ts';
import { readConnection } from '../../src/kubeconfig/read.ts';

type Handle = { kubeconfigPath: string };

/** Runs `work` with a kubeconfig's credentials, on a separate connection. */
export async function withApi<T>({ kubeconfigPath }: Handle, work: (api: ApiClient) => Promise<T>): Promise<T> {
  const api = new ApiClient(readConnection(kubeconfigPath), { userAgent: 'outsider' });
  return work(api).finally(() => api.close());
}

/** Heartbeats and Events change without a client. */
const EXCLUDED_RESOURCES = ['events', 'leases'];

/**
 * Every object that can be watched, by `RESOURCE.GROUP/NAMESPACE/NAME`, without its resourceVersion. They come from the
 * apiserver's caches, with no wait for those to be fresh.
 */
export const readClusterState = (cluster: Handle): Promise<Record<string, object>> =>
  withApi(cluster, async (api) => {
    const { groups } = await api.get('/apis');
    const stored = groups.filter(({ name }) => name !== 'metrics.k8s.io');
    const prefixes = ['/api/v1', ...stored.map(({ preferredVersion }) => `/apis/${preferredVersion.groupVersion}`)];
    const state: Record<string, object> = {};
    const readGroup = async (prefix: string) => {
      for (const { name, verbs } of (await api.get(prefix)).resources) {
        if (!verbs.includes('watch') || EXCLUDED_RESOURCES.includes(name)) continue;
        for (const { metadata, ...fields } of (await api.get(`${prefix}/${name}?resourceVersion=0`)).items) {
          if (metadata.labels?.['kubeling/identity']) continue;
          const resource = prefix === '/api/v1' ? name : `${name}.${prefix.split('/')[2]}`;
          const key = `${resource}/${metadata.namespace ?? ''}/${metadata.name}`;
          state[key] = { ...fields, metadata: { ...metadata, resourceVersion: undefined } };
        }
      }
    };
    await Promise.all(prefixes.map(readGroup));
    return state;
  });

/** Returns the keys whose objects differ, with both values. */
export function diffObjects(actual: Record<string, object>, expected: Record<string, object>) {
  const keys = new Set([...Object.keys(actual), ...Object.keys(expected)]);
  return [...keys]
    .filter((key) => JSON.stringify(actual[key]) !== JSON.stringify(expected[key]))
    .map((key) => ({ key, actual: JSON.stringify(actual[key]), expected: JSON.stringify(expected[key]) }));
}

export const ownerReference = ({ apiVersion, kind, metadata: { name, uid } }) => ({ apiVersion, kind, name, uid });

export const service = (name: string, spec = {}, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name, ...metadata },
  spec: { selector: { app: name }, ports: [{ port: 80 }], ...spec },
});

export const widget = (name: string, metadata = {}, kind = 'Widget') => ({
  apiVersion: 'example.com/v1',
  kind,
  metadata: { name, ...metadata },
});

/** Rejects every write that webhooks intercept, since its Service does not exist. */
export const brokenWebhook = (kind: 'Mutating' | 'Validating') => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: `${kind}WebhookConfiguration`,
  metadata: { name: 'broken' },
  webhooks: [
    {
      name: 'broken.example.com',
      clientConfig: { service: { namespace: 'default', name: 'missing' } },
      rules: [{ apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['*/*'] }],
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
    },
  ],
});
