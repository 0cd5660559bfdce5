// What an earlier test may have done to a cluster. Together the changes involve every default controller.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from 'kubeling';
import { brokenWebhook, ownerReference, service, widget, withApi } from './cluster-state.ts';
import { getStateDirectory } from './inspect.ts';
import { createScratchDirectory, kubeling, runtimeConfig } from './kubeling.ts';
import { configMap, crd, deployment, namespace, pod } from './objects.ts';

type Change = (cluster: Cluster, count: number) => Promise<unknown>;

const BLOCKING_FINALIZER = { finalizers: ['example.com/never'] };
const RBAC = 'rbac.authorization.k8s.io/v1';
const CLAIM_SPEC = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
const JOB_TEMPLATE = { metadata: { labels: { app: 'job' } }, spec: { ...pod('').spec, restartPolicy: 'Never' } };

export const createObject = (apiVersion: string, kind: string, name: string, fields: object, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  ...fields,
});

export function createWorkload(kind: string, name: string, spec: object = {}, metadata = {}) {
  const { selector, template } = deployment(name).spec;
  return createObject('apps/v1', kind, name, { spec: { selector, template, ...spec } }, metadata);
}

export const createJob = (name: string, spec: object = {}) =>
  createObject('batch/v1', 'Job', name, { spec: { template: JOB_TEMPLATE, ...spec } });

export const createAutoscaler = (name: string, minReplicas: number) =>
  createObject('autoscaling/v1', 'HorizontalPodAutoscaler', name, {
    spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name }, minReplicas, maxReplicas: 12 },
  });

export const createLimitRange = (metadata = {}) =>
  createObject(
    'v1',
    'LimitRange',
    'limits',
    { spec: { limits: [{ type: 'Container', default: { cpu: '10m' } }] } },
    metadata,
  );

export function createBaselineConfig() {
  const items = [
    crd('Widget'),
    widget('base'),
    configMap('base', { a: '1' }),
    deployment('base', 3),
    service('base'),
    createWorkload('StatefulSet', 'store', { replicas: 2, serviceName: 'store' }),
    createJob('base', { suspend: true }),
  ];
  const manifests = [createScratchDirectory({ 'base.json': { apiVersion: 'v1', kind: 'List', items } })];
  return { ...runtimeConfig, nodes: 2, manifests };
}

const applyObjects =
  (createObjects: (count: number) => object | object[]): Change =>
  (cluster, count) =>
    cluster.apply(createObjects(count));

/** Few of these wait for their effects, so a reset finds the controllers busy. `count` is between 1 and 12. */
export const OBJECT_CHANGES: Record<string, Change> = {
  'deploy in a new namespace': applyObjects((count) => [
    namespace('team'),
    deployment('web', count, { namespace: 'team' }),
    service('web', {}, { namespace: 'team' }),
  ]),
  'deploy and wait': async (cluster, count) => {
    await cluster.apply(deployment('app', count));
    await cluster.waitFor('deployment/app', ({ status }) => status?.observedGeneration);
  },
  'add a ReplicationController': applyObjects((replicas) =>
    createObject('v1', 'ReplicationController', 'legacy', {
      spec: { replicas, template: deployment('legacy').spec.template },
    }),
  ),
  'add a StatefulSet with claims': applyObjects((replicas) =>
    createWorkload('StatefulSet', 'db', {
      replicas,
      serviceName: 'db',
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: CLAIM_SPEC }],
    }),
  ),
  'add a DaemonSet': applyObjects(() => createWorkload('DaemonSet', 'agent')),
  'run a Job with a TTL': applyObjects((completions) => createJob('once', { completions, ttlSecondsAfterFinished: 0 })),
  'add a CronJob': applyObjects(() =>
    createObject('batch/v1', 'CronJob', 'cron', {
      spec: { schedule: '* * * * *', jobTemplate: { spec: { template: JOB_TEMPLATE } } },
    }),
  ),
  'fail the saved Job': async (cluster) => {
    await cluster.simulate({ labels: { app: 'job' }, outcome: 'fail' });
    await cluster.patch('job/base', { spec: { suspend: false } });
    await sleep(1200);
  },
  'autoscale the saved Deployment': applyObjects((count) => createAutoscaler('base', count)),
  'add a disruption budget': applyObjects(() =>
    createObject('policy/v1', 'PodDisruptionBudget', 'base', {
      spec: { minAvailable: 1, selector: { matchLabels: { app: 'base' } } },
    }),
  ),
  'add a quota': applyObjects((count) => [
    namespace('team'),
    createObject('v1', 'ResourceQuota', 'few', { spec: { hard: { pods: count % 2 } } }, { namespace: 'team' }),
  ]),
  'add a LimitRange': applyObjects(() => [namespace('team'), createLimitRange({ namespace: 'team' })]),
  'add a LimitRange and a pod': applyObjects(() => [createLimitRange(), pod('limited')]),
  'add an unschedulable pod': applyObjects(() => pod('solo', { spec: { nodeSelector: { missing: 'true' } } })),
  'add a pod on a missing node': applyObjects(() => pod('orphan', { spec: { nodeName: 'missing' } })),
  'add an ephemeral volume': applyObjects(() =>
    pod('ephemeral', {
      spec: { volumes: [{ name: 'data', ephemeral: { volumeClaimTemplate: { spec: CLAIM_SPEC } } }] },
    }),
  ),
  'attach a CSI volume': applyObjects(() => [
    createObject('v1', 'PersistentVolume', 'csi', {
      spec: {
        accessModes: ['ReadWriteOnce'],
        capacity: { storage: '1Gi' },
        csi: { driver: 'example.com', volumeHandle: 'a' },
      },
    }),
    createObject('v1', 'PersistentVolumeClaim', 'csi', {
      spec: { ...CLAIM_SPEC, storageClassName: '', volumeName: 'csi' },
    }),
    pod('csi', { spec: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'csi' } }] } }),
  ]),
  'claim a device': applyObjects(() => [
    createObject('resource.k8s.io/v1', 'ResourceClaimTemplate', 'gpu', {
      spec: { spec: { devices: { requests: [{ name: 'gpu', exactly: { deviceClassName: 'gpu' } }] } } },
    }),
    pod('gpu', { spec: { resourceClaims: [{ name: 'gpu', resourceClaimTemplateName: 'gpu' }] } }),
  ]),
  'allocate a fixed address and port': applyObjects(() =>
    service('fixed', { type: 'NodePort', clusterIP: '10.96.0.77', ports: [{ port: 80, nodePort: 30077 }] }),
  ),
  'add a Service CIDR': applyObjects(() =>
    createObject('networking.k8s.io/v1', 'ServiceCIDR', 'extra', { spec: { cidrs: ['10.200.0.0/24'] } }),
  ),
  'add Endpoints to mirror': applyObjects(() => [
    service('manual', { selector: undefined }),
    createObject('v1', 'Endpoints', 'manual', {
      subsets: [{ addresses: [{ ip: '10.1.1.1' }], ports: [{ port: 80 }] }],
    }),
  ]),
  'add a token Secret': applyObjects(() =>
    createObject(
      'v1',
      'Secret',
      'token',
      { type: 'kubernetes.io/service-account-token' },
      { annotations: { 'kubernetes.io/service-account.name': 'default' } },
    ),
  ),
  'request a certificate': applyObjects(() =>
    createObject('certificates.k8s.io/v1', 'CertificateSigningRequest', 'client', {
      spec: {
        request: readFileSync(new URL('../../testdata/client.csr', import.meta.url), 'base64'),
        signerName: 'kubernetes.io/kube-apiserver-client',
        usages: ['client auth'],
      },
    }),
  ),
  'aggregate a ClusterRole': applyObjects(() =>
    createObject(
      RBAC,
      'ClusterRole',
      'widgets',
      { rules: [{ apiGroups: ['example.com'], resources: ['widgets'], verbs: ['get'] }] },
      { labels: { 'rbac.authorization.k8s.io/aggregate-to-view': 'true' } },
    ),
  ),
  'add an admission policy': applyObjects(() =>
    createObject('admissionregistration.k8s.io/v1', 'ValidatingAdmissionPolicy', 'unbound', {
      spec: {
        matchConstraints: {
          resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
        },
        validations: [{ expression: 'false' }],
      },
    }),
  ),
  'leave a namespace terminating': async (cluster) => {
    await cluster.apply([namespace('stuck'), configMap('held', {}, { namespace: 'stuck', ...BLOCKING_FINALIZER })]);
    await cluster.remove('namespace/stuck');
  },
  'add custom objects': applyObjects((length) =>
    Array.from({ length }, (_, index) => widget(`w${index}`, BLOCKING_FINALIZER)),
  ),
  'add a CRD': (cluster) =>
    withApi(cluster, (api) => api.post('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', crd('Gadget'))),
  'apply a CRD, which restarts the controller-manager': applyObjects(() => crd('Gizmo')),
  'add an unavailable APIService': applyObjects(() =>
    createObject('apiregistration.k8s.io/v1', 'APIService', 'v1.absent.example.com', {
      spec: {
        group: 'absent.example.com',
        version: 'v1',
        groupPriorityMinimum: 100,
        versionPriority: 100,
        service: { namespace: 'default', name: 'absent' },
      },
    }),
  ),
  'give the saved CRD a version whose webhook is down': async (cluster) => {
    const [version] = crd('Widget').spec.versions;
    const versions = [version, { ...version, name: 'v1beta1', storage: false }];
    const webhook = {
      conversionReviewVersions: ['v1'],
      clientConfig: { service: { namespace: 'default', name: 'absent' } },
    };
    await cluster.patch('crd/widgets.example.com', {
      spec: { versions, conversion: { strategy: 'Webhook', webhook } },
    });
    await cluster.apply(widget('unconverted'));
  },
  'edit a saved object': (cluster, count) => cluster.patch('configmap/base', { data: { count: `${count}` } }),
  'delete a saved owner': async (cluster) => {
    await cluster.apply(
      configMap('dependent', {}, { ownerReferences: [ownerReference(await cluster.get('widget/base'))] }),
    );
    await cluster.remove('widget/base');
  },
  'replace a saved object': async (cluster) => {
    await cluster.remove('configmap/base');
    await cluster.apply(configMap('base'));
  },
  'scale the saved Deployment': (cluster, count) => cluster.patch('deployment/base', { spec: { replicas: count - 1 } }),
  'delete a saved pod': async (cluster) => {
    const [first] = await cluster.list('pods', { labelSelector: 'app=base' });
    if (first) await cluster.remove(first);
  },
  'delete a saved StatefulSet pod': (cluster, count) => cluster.remove(`pod/store-${count % 2}`),
  'delete a saved Service': (cluster) => cluster.remove('service/base'),
  'delete a ClusterRoleBinding': (cluster) => cluster.remove('clusterrolebinding/system:basic-user'),
  'scale the nodes': (cluster, count) => cluster.scaleNodes(1 + (count % 4)),
  'cordon a node': (cluster) => cluster.patch('node/node-0', { spec: { unschedulable: true } }),
  'taint a node': (cluster) =>
    cluster.patch('node/node-0', { spec: { taints: [{ key: 'evict', effect: 'NoExecute' }] } }),
  'fail a node': (cluster) => cluster.failNode('node-0'),
  'make pods crash': (cluster) => cluster.simulate({ outcome: 'crash-loop', restartDelay: 100, allowUnmatched: true }),
};

/** Sends SIGKILL to `kubeling reset`, `delayMs` after it has begun to write. */
export async function killReset(cluster: Cluster, delayMs: number): Promise<void> {
  const reset = kubeling(['reset', '--name', cluster.name], { reject: false });
  const isWriting = () =>
    readFileSync(join(getStateDirectory(cluster.name), 'reset.json'), 'utf8').includes('"writer"');
  while (reset.nodeChildProcess.exitCode === null && !isWriting()) await sleep(1);
  await sleep(delayMs);
  reset.kill('SIGKILL');
  await reset;
}

const restartComponent =
  (name: string): Change =>
  async (cluster) => {
    await cluster.stopComponent(name);
    await cluster.startComponent(name);
  };

/** These end a history, since no object change could follow some of them. */
export const FAULTS: Record<string, Change> = {
  'add a broken webhook': applyObjects(() => brokenWebhook('Validating')),
  'kill a reset': (cluster, count) => killReset(cluster, count * 8),
  'restart the controller-manager': restartComponent('kube-controller-manager'),
  'stop the scheduler': (cluster) => cluster.stopComponent('kube-scheduler'),
  'restart the simulator': restartComponent('simulator'),
  'stop the apiserver or etcd': (cluster, count) => cluster.stopComponent(count % 2 ? 'kube-apiserver' : 'etcd'),
};
