// Volumes, networking and zones, on one dual-stack cluster.
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { kubeling } from '../support/kubeling.ts';
import { deployment, pod } from '../support/objects.ts';
import { findCondition, isReady, POLL_OPTIONS, pollUntil } from '../support/simulation.ts';

const ZONE = 'topology.kubernetes.io/zone';
const name = 'infrastructure';

let cluster: Cluster;
beforeAll(async () => {
  cluster = await createCluster({
    name,
    nodes: [{ count: 4, zones: ['a', 'b'], cpu: 4, memory: '8Gi', reserved: { cpu: '500m', memory: '1Gi' } }],
    nodeImages: true,
    provisioners: ['ebs.csi.aws.com'],
    networking: { podSubnet: '10.244.0.0/16,fd00:10:244::/56', serviceSubnet: '10.96.0.0/16,fd00:10:96::/112' },
  });
});
afterAll(() => cluster?.delete());

const waitForObject = (ref: string, predicate) => cluster.waitFor(ref, predicate, POLL_OPTIONS);
const buildObject = (apiVersion: string, kind: string, name: string, fields = {}) => ({
  apiVersion,
  kind,
  metadata: { name },
  ...fields,
});
const buildClass = (name: string, fields: object) =>
  buildObject('storage.k8s.io/v1', 'StorageClass', name, { provisioner: 'ebs.csi.aws.com', ...fields });
const buildClaim = (name: string) =>
  buildObject('v1', 'PersistentVolumeClaim', name, {
    spec: { storageClassName: name, accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  });
const mountClaim = (claimName: string) => ({
  containers: [{ name: 'app', image: 'app:1', volumeMounts: [{ name: 'data', mountPath: '/data' }] }],
  volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }],
});
const getZone = async ({ spec }) => (await cluster.get(`node/${spec.nodeName}`)).metadata.labels[ZONE];
const listAddresses = ({ status }) => status.loadBalancer.ingress?.map(({ ip }) => ip);

test('allocatable is capacity minus the reserved resources', async () => {
  expect((await cluster.get('node/node-0')).status).toMatchObject({
    capacity: { cpu: '4', memory: '8Gi' },
    allocatable: { cpu: '3500m', memory: '7Gi' },
  });
  await expect(createCluster({ nodes: [{ cpu: 1, reserved: { cpu: 2, memroy: 1 } }] })).rejects.toThrow(
    /at most the node's capacity of 1.*Did you mean memory\?/s,
  );
});

test('nodes and pods have an address of each family, and the kubernetes Service has endpoints', async () => {
  await cluster.apply(pod('dual'));
  const { spec, status } = await waitForObject('pod/dual', isReady);
  const { podCIDRs } = (await cluster.get(`node/${spec.nodeName}`)).spec;
  expect(status.podIPs).toEqual([{ ip: podCIDRs[0].replace('0/24', '2') }, { ip: podCIDRs[1].replace('/64', '2') }]);
  expect(status.hostIPs).toEqual([
    { ip: expect.stringMatching(/^198\.18\./) },
    { ip: expect.stringMatching(/^2001:2::/) },
  ]);
  expect((await cluster.get('endpointslice/kubernetes')).endpoints).toMatchObject([{ addresses: ['198.18.0.1'] }]);
});

test('a node lists the images of its containers', async () => {
  await cluster.apply(pod('listed', { spec: { nodeName: 'node-3' } }));
  const { status } = await waitForObject('node/node-3', ({ status }) => status.images);
  expect(status.images).toEqual([{ names: ['docker.io/library/app:1'] }]);
});

test('a LoadBalancer Service gets addresses, and an Ingress gets one once its class exists', async () => {
  const spec = { type: 'LoadBalancer', ipFamilyPolicy: 'RequireDualStack', ports: [{ port: 80 }] };
  const defaultBackend = { service: { name: 'public', port: { number: 80 } } };
  await cluster.apply([
    buildObject('networking.k8s.io/v1', 'Ingress', 'site', { spec: { ingressClassName: 'edge', defaultBackend } }),
    buildObject('v1', 'Service', 'classed', { spec: { ...spec, loadBalancerClass: 'example.com/other' } }),
  ]);
  await cluster.apply(buildObject('v1', 'Service', 'public', { spec }));
  expect(listAddresses(await waitForObject('service/public', listAddresses))).toEqual(['198.19.0.2', '2001:2:0:1::2']);
  expect(listAddresses(await cluster.get('service/classed'))).toBeUndefined();
  expect(listAddresses(await cluster.get('ingress/site'))).toBeUndefined();
  await cluster.apply(
    buildObject('networking.k8s.io/v1', 'IngressClass', 'edge', { spec: { controller: 'example.com/edge' } }),
  );
  expect(listAddresses(await waitForObject('ingress/site', listAddresses))).toEqual(['198.19.0.3']);
});

test('a volume honors allowedTopologies, and its claim expands', async () => {
  const allowedTopologies = [{ matchLabelExpressions: [{ key: ZONE, values: ['b', 'z'] }] }];
  await cluster.apply([buildClass('zone-b', { allowedTopologies, allowVolumeExpansion: true }), buildClaim('zone-b')]);
  const { volumeName } = (await waitForObject('pvc/zone-b', ({ status }) => status.phase === 'Bound')).spec;
  await cluster.apply(pod('reader', { spec: mountClaim('zone-b') }));
  expect(await getZone(await waitForObject('pod/reader', isReady))).toBe('b');
  await cluster.patch('pvc/zone-b', { spec: { resources: { requests: { storage: '5Gi' } } } });
  await waitForObject('pvc/zone-b', ({ status }) => status.capacity.storage === '5Gi');
  expect((await cluster.get(`pv/${volumeName}`)).spec).toMatchObject({
    capacity: { storage: '5Gi' },
    csi: { driver: 'ebs.csi.aws.com' },
    nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [{ key: ZONE, values: ['b'] }] }] } },
  });
});

test('a ReadWriteOnce volume attaches to one node at a time', async () => {
  await cluster.apply([buildClass('exclusive', {}), buildClaim('exclusive')]);
  await waitForObject('pvc/exclusive', ({ status }) => status.phase === 'Bound');
  const [first, second] = (await cluster.list('nodes')).map(({ metadata }) => metadata.name);
  const buildPod = (name: string, nodeName: string) => pod(name, { spec: { ...mountClaim('exclusive'), nodeName } });
  await cluster.apply([buildPod('holder', first), buildPod('neighbor', first)]);
  for (const name of ['holder', 'neighbor']) await waitForObject(`pod/${name}`, isReady);

  await cluster.apply(buildPod('remote', second));
  const listMessages = async () =>
    (await cluster.list('events', { fieldSelector: 'reason=FailedAttachVolume' })).map(({ message }) => message);
  await pollUntil(listMessages).toEqual([expect.stringMatching(/^Multi-Attach error .* pod\(s\) \w+, \w+\./)]);
  await cluster.remove('pod/holder');
  await cluster.waitForDeletion('pod/holder');
  await cluster.waitForIdle();
  expect((await cluster.get('pod/remote')).status.containerStatuses[0].state.waiting.reason).toBe('ContainerCreating');
  await cluster.remove('pod/neighbor');
  await waitForObject('pod/remote', isReady);

  await cluster.apply(buildPod('late', first));
  await pollUntil(async () => (await listMessages()).join()).toContain('pod(s) remote.');
  const driver = buildObject('storage.k8s.io/v1', 'CSIDriver', 'ebs.csi.aws.com', { spec: { attachRequired: false } });
  await cluster.apply(driver);
  await waitForObject('pod/late', isReady);
  for (const ref of ['pod/late', 'pod/remote', driver]) await cluster.remove(ref);
});

test('when its zone fails, a pod is evicted on return, and its replacement cannot leave the zone of its volume', async () => {
  await cluster.apply([
    buildClass('zonal', { volumeBindingMode: 'WaitForFirstConsumer' }),
    buildClaim('zonal'),
    deployment('database', 1, { spec: mountClaim('zonal') }),
  ]);
  await waitForObject('deployment/database', ({ status }) => status.readyReplicas === 1);
  const listPods = () => cluster.list('pods', { labelSelector: 'app=database' });
  const [original] = await listPods();
  const zone = await getZone(original);

  expect(await cluster.failNodes({ labelSelector: { [ZONE]: zone } })).toHaveLength(2);
  expect((await cluster.get(original)).metadata.deletionTimestamp).toBeDefined();
  await pollUntil(async () =>
    (await listPods()).map((each) => findCondition(each, 'PodScheduled')?.message).join(),
  ).toMatch(/2 node\(s\) didn't match PersistentVolume's node affinity/);

  const { stdout } = await kubeling(['recover', 'node', '-l', `${ZONE}=${zone}`, '--name', name]);
  expect(stdout).toMatch(/^node-\d is Ready.\nnode-\d is Ready.$/);
  await pollUntil(async () => Promise.all((await listPods()).filter(isReady).map(getZone))).toEqual([zone]);
  await expect(cluster.failNodes({ labelSelector: `${ZONE}=z` })).rejects.toThrow('No node matches the selector');
  await expect(cluster.failNodes({ labelSelector: {} })).rejects.toThrow('must not be empty');
});

test('a pod whose eviction was already scheduled for 5 minutes is evicted at once', async () => {
  await cluster.apply(pod('late', { spec: { nodeName: 'node-0' } }));
  await waitForObject('pod/late', isReady);
  await cluster.failNode('node-0', { evictAfter: '5m' });
  await waitForObject('node/node-0', ({ spec }) => spec.taints?.some(({ effect }) => effect === 'NoExecute'));
  await cluster.failNode('node-0');
  expect(findCondition(await cluster.get('pod/late'), 'DisruptionTarget').reason).toBe('DeletionByTaintManager');
});

test('an IPv6-only cluster runs pods, with pod CIDRs from the controller-manager', async () => {
  await using ipv6 = await createCluster({
    networking: { podSubnet: 'fd00:10:244::/56', serviceSubnet: 'fd00:10:96::/112' },
    components: { 'kube-controller-manager': { allocateNodeCidrs: true } },
  });
  await ipv6.apply(pod('web'));
  expect((await ipv6.waitFor('pod/web', isReady, POLL_OPTIONS)).status.podIP).toBe('fd00:10:244::2');
  expect((await ipv6.get('service/kubernetes')).spec.clusterIP).toBe('fd00:10:96::1');
});
