// The objects of a tenant on the host cluster: a namespace, exactly the documented Role, and PersistentVolumes.
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';

/** Released volumes are not recycled. */
const VOLUME_COUNT = 100;

export function readDocumentedRole(): object {
  const page = readFileSync(new URL('../../docs/kubernetes-runtime.md', import.meta.url), 'utf8');
  return parse(page.match(/```yaml\n(apiVersion: rbac[^`]+)```/)?.[1] ?? '');
}

/** A namespace that enforces the restricted level, in which the tests' user has the Role. */
export const buildTenantObjects = (namespace: string): object[] => [
  {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name: namespace, labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
  },
  { ...readDocumentedRole(), metadata: { name: 'kubeling', namespace } },
  {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'RoleBinding',
    metadata: { name: 'kubeling', namespace },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'kubeling' },
    subjects: [{ kind: 'ServiceAccount', name: 'tenant', namespace: 'default' }],
  },
];

/** A default storage class of local volumes, which root owns until the kubelet applies a pod's fsGroup. */
export function buildStorageObjects(directory: string, nodeName: string): object[] {
  const onNode = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [nodeName] }] };
  const buildVolume = (_: unknown, index: number) => {
    const path = join(directory, 'volumes', String(index));
    mkdirSync(path, { recursive: true });
    return {
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name: `local-${index}` },
      spec: {
        storageClassName: 'local',
        capacity: { storage: '8Gi' },
        accessModes: ['ReadWriteOnce'],
        local: { path },
        nodeAffinity: { required: { nodeSelectorTerms: [onNode] } },
      },
    };
  };
  const storageClass = {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name: 'local', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
    provisioner: 'kubernetes.io/no-provisioner',
    volumeBindingMode: 'WaitForFirstConsumer',
  };
  return [storageClass, ...Array.from({ length: VOLUME_COUNT }, buildVolume)];
}
