// Pods and volumes that run unchanged under a real kubelet and under the simulator. Each case has a namespace of its own.
// A container's command is what the kubelet runs, and the `kubeling/` annotations tell the simulator the same.

export const NODE_NAME = 'host';
/** In the host's containerd. It holds busybox. */
export const IMAGE = 'registry.k8s.io/pause:test';

export interface Step {
  /** Objects to create. */
  create?: object[];
  /** A strategic merge patch of the pod, or of `path` under the namespace. */
  patch?: object;
  subresource?: string;
  path?: string;
  deletePod?: boolean;
  /** The result of `summarizeStatus` that ends the step. */
  expected: string;
}

export interface Case {
  name: string;
  steps: Step[];
}

const shell = (script: string) => ['/bin/busybox', 'sh', '-c', script];
const SERVER = shell('trap "exit 0" TERM; /bin/busybox httpd -p 8080; /bin/busybox sleep 1000d & wait');
const TASK = ['/bin/tini', '--', '/bin/busybox', 'sleep', '1000d'];
const exitWith = (code: number) => ({ command: shell(`exit ${code}`) });

const container = (fields = {}) => ({ name: 'app', image: IMAGE, command: SERVER, ...fields });
const helper = (name: string, fields = {}) => container({ name, ...exitWith(0), ...fields });
const sidecar = (fields = {}) => container({ name: 'proxy', restartPolicy: 'Always', ...fields });

const pod = (app = {}, spec = {}, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'subject', ...metadata },
  spec: {
    nodeName: NODE_NAME,
    dnsPolicy: 'Default',
    automountServiceAccountToken: false,
    containers: [container(app)],
    ...spec,
  },
});

const script = (fields: Record<string, string>) => ({
  annotations: Object.fromEntries(Object.entries(fields).map(([name, value]) => [`kubeling/${name}`, value])),
});

const object = (kind: string, name: string, fields = {}) => ({ apiVersion: 'v1', kind, metadata: { name }, ...fields });
const configMap = object('ConfigMap', 'settings', { data: { mode: 'fast' }, binaryData: { blob: 'AA==' } });
const secret = object('Secret', 'settings', { stringData: { mode: 'fast' } });

const READY = 'Running ready: running';
const UNREADY = 'Running: running';
const CREATING = 'Pending: ContainerCreating';
const CONFIG_ERROR = 'Pending: CreateContainerConfigError';
const INVALID_IMAGE = 'Pending: InvalidImageName';
const CRASH_LOOP = 'Running: CrashLoopBackOff';

const defineCase = (name: string, create: object | object[], expected: string, ...later: Step[]): Case => ({
  name,
  steps: [{ create: [create].flat(), expected }, ...later],
});

const withVolume = (source: object, mount = {}, app = {}) =>
  pod(
    { volumeMounts: [{ name: 'data', mountPath: '/data', ...mount }], ...app },
    { volumes: [{ name: 'data', ...source }] },
  );
const withEnv = (valueFrom: object) => pod({ env: [{ name: 'MODE', valueFrom }] });
const items = (key: string) => [{ key, path: 'file' }];
const project = (...sources: object[]) => withVolume({ projected: { sources } });

const references = [
  { kind: 'secret', stored: secret, volume: (fields) => ({ secret: { secretName: 'settings', ...fields } }) },
  { kind: 'configMap', stored: configMap, volume: (fields) => ({ configMap: { name: 'settings', ...fields } }) },
].flatMap(({ kind, stored, volume }) => {
  const keyRef = (key: string, fields = {}) => withEnv({ [`${kind}KeyRef`]: { name: 'settings', key, ...fields } });
  const envFrom = (fields = {}) => pod({ envFrom: [{ [`${kind}Ref`]: { name: 'settings', ...fields } }] });
  const createStored = { create: [stored], expected: READY };
  const addKey = { path: `${kind.toLowerCase()}s/settings`, patch: { data: { mdoe: btoa('fast') } }, expected: READY };
  return [
    defineCase(`${kind} volume missing then created`, withVolume(volume({})), CREATING, createStored),
    defineCase(`${kind} volume optional`, withVolume(volume({ optional: true, items: items('mode') })), READY),
    defineCase(`${kind} volume key missing`, [stored, withVolume(volume({ items: items('mdoe') }))], CREATING),
    defineCase(`${kind} projected missing`, project({ [kind]: { name: 'settings' } }), CREATING),
    defineCase(
      `${kind} projected key missing`,
      [stored, project({ [kind]: { name: 'settings', items: items('mdoe') } })],
      CREATING,
    ),
    defineCase(`${kind} env missing`, keyRef('mode'), CONFIG_ERROR),
    defineCase(`${kind} env key missing then added`, [stored, keyRef('mdoe')], CONFIG_ERROR, addKey),
    defineCase(`${kind} env key optional`, [stored, keyRef('mdoe', { optional: true })], READY),
    defineCase(`${kind} envFrom missing then created`, envFrom(), CONFIG_ERROR, createStored),
    defineCase(`${kind} envFrom optional`, envFrom({ optional: true }), READY),
  ];
});

const claim = (name: string, fields = {}) =>
  object('PersistentVolumeClaim', 'data', {
    spec: {
      storageClassName: '',
      volumeName: name,
      accessModes: ['ReadWriteOnce'],
      resources: { requests: { storage: '1Gi' } },
      ...fields,
    },
  });
const volume = (name: string, fields = {}) =>
  object('PersistentVolume', name, {
    spec: { capacity: { storage: '1Gi' }, accessModes: ['ReadWriteOnce'], hostPath: { path: '/var/log' }, ...fields },
  });
const CLAIMED = { persistentVolumeClaim: { claimName: 'data' } };
const selectNodes = (key: string, operator: string, values?: string[]) => ({
  nodeSelectorTerms: [{ matchExpressions: [{ key, operator, values }] }],
});
const requireNodes = (selector: object) => ({
  affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: selector } },
});

const volumes = [
  defineCase('emptyDir read-only', withVolume({ emptyDir: {} }, { readOnly: true }), READY),
  defineCase(
    'binaryData key in a volume',
    [configMap, withVolume({ configMap: { name: 'settings', items: items('blob') } })],
    READY,
  ),
  defineCase(
    'binaryData key in env',
    [configMap, withEnv({ configMapKeyRef: { name: 'settings', key: 'blob' } })],
    CONFIG_ERROR,
  ),
  defineCase(
    'missing volume that nothing mounts',
    pod({}, { volumes: [{ name: 'data', secret: { secretName: 'absent' } }] }),
    READY,
  ),
  defineCase('inline csi without a driver', withVolume({ csi: { driver: 'absent.example.com' } }), CREATING),
  defineCase('flexVolume without a driver', withVolume({ flexVolume: { driver: 'example.com/absent' } }), CREATING),
  defineCase('removed volume plugin', withVolume({ glusterfs: { endpoints: 'absent', path: 'data' } }), CREATING),
  defineCase('claim missing', withVolume(CLAIMED), CREATING),
  defineCase('claim unbound', [claim('oracle-absent'), withVolume(CLAIMED)], CREATING),
  defineCase('claim bound', [volume('oracle-bound'), claim('oracle-bound'), withVolume(CLAIMED)], READY),
  defineCase(
    'volume of another node',
    [
      volume('oracle-far', { nodeAffinity: { required: selectNodes('kubernetes.io/hostname', 'In', ['other']) } }),
      claim('oracle-far'),
      withVolume(CLAIMED),
    ],
    CREATING,
  ),
  defineCase(
    'filesystem volume as a device',
    [
      volume('oracle-device'),
      claim('oracle-device'),
      withVolume(CLAIMED, {}, { volumeMounts: [], volumeDevices: [{ name: 'data', devicePath: '/dev/data' }] }),
    ],
    CREATING,
  ),
  defineCase(
    'downwardAPI of an unknown container',
    withVolume({
      downwardAPI: { items: [{ path: 'cpu', resourceFieldRef: { containerName: 'absent', resource: 'limits.cpu' } }] },
    }),
    CREATING,
  ),
  defineCase(
    'env of an unknown container',
    withEnv({ resourceFieldRef: { containerName: 'absent', resource: 'limits.cpu' } }),
    CONFIG_ERROR,
  ),
  defineCase(
    'subPathExpr without its variable',
    withVolume({ emptyDir: {} }, { subPathExpr: '$(ABSENT)' }),
    CONFIG_ERROR,
  ),
  defineCase(
    'subPathExpr with its variable',
    withVolume({ emptyDir: {} }, { subPathExpr: '$(DIR)' }, { env: [{ name: 'DIR', value: 'a' }] }),
    READY,
  ),
];

const setImage = (image: string) => ({ spec: { containers: [{ name: 'app', image }] } });

const images = [
  defineCase('image with an empty tag then fixed', pod({ image: 'app:' }), INVALID_IMAGE, {
    patch: setImage(IMAGE),
    expected: READY,
  }),
  defineCase('image in upper case', pod({ image: 'example.com/App:1' }), INVALID_IMAGE),
  defineCase('image with a short digest', pod({ image: 'app@sha256:abc' }), INVALID_IMAGE),
  defineCase('image with a scheme', pod({ image: 'https://example.com/app' }), INVALID_IMAGE),
  defineCase('image with a placeholder', pod({ image: 'app:<no value>' }), INVALID_IMAGE),
  defineCase(
    'image pull error',
    pod({ image: '127.0.0.1:1/absent:1' }, {}, script({ outcome: 'image-pull-error' })),
    'Pending: ImagePullBackOff',
  ),
  defineCase('image changed to an invalid one', pod(), READY, {
    patch: setImage('app:'),
    expected: 'Running: InvalidImageName',
  }),
  defineCase('pull secret missing', pod({}, { imagePullSecrets: [{ name: 'absent' }] }), READY),
];

const sysctl = (name: string, value: string) => ({ securityContext: { sysctls: [{ name, value }] } });
const NON_ROOT = { runAsNonRoot: true, runAsUser: 0 };

const security = [
  defineCase('root but non-root in the pod', pod({}, { securityContext: NON_ROOT }), CONFIG_ERROR),
  defineCase(
    'root but non-root across levels',
    pod({ securityContext: { runAsUser: 0 } }, { securityContext: { runAsNonRoot: true } }),
    CONFIG_ERROR,
  ),
  defineCase(
    'container overrides root',
    pod({ securityContext: { runAsUser: 1000 } }, { securityContext: NON_ROOT }),
    READY,
  ),
  defineCase('unsafe sysctl', pod({}, sysctl('net.core.somaxconn', '1024')), 'Failed SysctlForbidden'),
  defineCase('safe sysctl', pod({}, sysctl('net.ipv4.ip_local_port_range', '2000 60000')), READY),
  defineCase(
    'hostname too long',
    pod({}, { setHostnameAsFQDN: true, hostname: 'h'.repeat(40), subdomain: 's'.repeat(40) }),
    CREATING,
  ),
];

const withProbe = (kind: string, handler: object) =>
  pod({ ports: [{ name: 'http', containerPort: 8080 }], [kind]: { ...handler, periodSeconds: 1 } });

const probes = [
  defineCase(
    'readiness probe with an unknown port',
    withProbe('readinessProbe', { httpGet: { port: 'htp' } }),
    UNREADY,
  ),
  defineCase('tcp probe with an unknown port', withProbe('readinessProbe', { tcpSocket: { port: 'htp' } }), UNREADY),
  defineCase('startup probe with an unknown port', withProbe('startupProbe', { httpGet: { port: 'htp' } }), UNREADY),
  defineCase('liveness probe with an unknown port', withProbe('livenessProbe', { httpGet: { port: 'htp' } }), READY),
];

const request = (requests: object) => ({ resources: { requests } });
const limitMemory = (memory: string) => ({ resources: { limits: { memory } } });
/**
 * containerd reports OOMKilled only if its watch of the cgroup, which starts after the process, delivers the event before the
 * container exits. So the kernel kills a child, well after the start and well before the exit.
 */
const EXCEED_MEMORY = [
  '/bin/busybox sleep 5',
  '/bin/busybox dd if=/dev/zero of=/dev/null bs=200M',
  'code=$?',
  '/bin/busybox sleep 5',
  'exit $code',
].join('; ');
const HOST_PORT = { ports: [{ containerPort: 8080, hostPort: 18080 }] };

const admission = [
  defineCase('too much cpu', pod(request({ cpu: '4000' })), 'Failed OutOfcpu'),
  defineCase('too much memory', pod(request({ memory: '100Ti' })), 'Failed OutOfmemory'),
  defineCase(
    'too much cpu in an init container',
    pod({}, { initContainers: [helper('init', request({ cpu: '4000' }))] }),
    'Failed OutOfcpu',
  ),
  defineCase(
    'extended resource that the node lacks',
    pod({ resources: { limits: { 'example.com/widget': 1 } } }),
    READY,
  ),
  defineCase('node selector mismatch', pod({}, { nodeSelector: { pool: 'other' } }), 'Failed NodeAffinity'),
  defineCase(
    'node affinity mismatch',
    pod({}, requireNodes(selectNodes('kubernetes.io/os', 'NotIn', ['linux']))),
    'Failed NodeAffinity',
  ),
  defineCase('node affinity match', pod({}, requireNodes(selectNodes('pool', 'DoesNotExist'))), READY),
  defineCase('os field', pod({}, { os: { name: 'windows' } }), 'Failed PodOSNotSupported'),
  defineCase(
    'os label',
    pod({}, {}, { labels: { 'kubernetes.io/os': 'windows' } }),
    'Failed PodOSSelectorNodeLabelDoesNotMatch',
  ),
  defineCase(
    'host port in use',
    [
      pod(
        { ...HOST_PORT, command: TASK },
        { hostNetwork: true, containers: [container({ command: TASK, ports: [{ containerPort: 18080 }] })] },
        { name: 'first' },
      ),
      pod(HOST_PORT),
    ],
    'Failed NodePorts',
  ),
  defineCase('memory limit in millibytes', pod(limitMemory('128m')), CREATING),
  defineCase('memory limit in bytes', pod(limitMemory('512')), CREATING),
  defineCase(
    'memory above the limit',
    pod(
      { ...limitMemory('32Mi'), command: ['/bin/busybox', 'sh', '-c', EXCEED_MEMORY] },
      { restartPolicy: 'Never' },
      script({ memory: '200Mi' }),
    ),
    'Failed: OOMKilled',
  ),
];

const NEVER = { restartPolicy: 'Never' };
const restartOn = (code: number) => ({
  restartPolicy: 'Never',
  restartPolicyRules: [{ action: 'Restart', exitCodes: { operator: 'In', values: [code] } }],
});
const resize = (cpu: string, expected: string): Step => ({
  subresource: 'resize',
  patch: { spec: { containers: [{ name: 'app', ...request({ cpu }) }] } },
  expected,
});
const MISSING_ENV = { envFrom: [{ secretRef: { name: 'absent' } }] };

const lifecycle = [
  defineCase('server deleted', pod(), READY, { deletePod: true, expected: 'deleted' }),
  defineCase('task deleted', pod({ command: TASK }, NEVER), READY, { deletePod: true, expected: 'deleted' }),
  defineCase('pending pod deleted', withVolume({ secret: { secretName: 'absent' } }), CREATING, {
    deletePod: true,
    expected: 'deleted',
  }),
  defineCase(
    'containers out of order',
    pod({}, { containers: [container({ name: 'zebra' }), container({ command: TASK })] }),
    'Running ready: running running',
  ),
  defineCase(
    'one of two containers misconfigured',
    pod({}, { containers: [container(), container({ name: 'other', ...MISSING_ENV })] }),
    'Pending: running CreateContainerConfigError',
  ),
  defineCase('success', pod(exitWith(0), NEVER, script({ outcome: 'succeed' })), 'Succeeded: Completed'),
  defineCase('failure', pod(exitWith(3), NEVER, script({ 'exit-code': '3' })), 'Failed: Error'),
  defineCase('crash loop', pod(exitWith(1), {}, script({ outcome: 'crash-loop' })), CRASH_LOOP),
  defineCase(
    'restart rule that matches',
    pod({ ...exitWith(42), ...restartOn(42) }, NEVER, script({ 'exit-code': '42' })),
    CRASH_LOOP,
  ),
  defineCase(
    'restart rule that does not match',
    pod({ ...exitWith(3), ...restartOn(42) }, NEVER, script({ 'exit-code': '3' })),
    'Failed: Error',
  ),
  defineCase(
    'init container and sidecar',
    pod({ command: TASK }, { initContainers: [helper('prepare'), sidecar()] }),
    'Running ready: Completed running running',
  ),
  defineCase(
    'init container misconfigured',
    pod({}, { initContainers: [helper('prepare', MISSING_ENV)] }),
    'Pending: CreateContainerConfigError PodInitializing',
  ),
  defineCase('readiness gate', pod({}, { readinessGates: [{ conditionType: 'example.com/warm' }] }), UNREADY),
  defineCase('deadline added', pod(), READY, {
    patch: { spec: { activeDeadlineSeconds: 1 } },
    expected: 'Failed DeadlineExceeded: Completed',
  }),
  defineCase('resize', pod(request({ cpu: '10m' })), READY, resize('20m', READY), resize('4000', READY)),
  defineCase(
    'resize that restarts',
    pod({ ...request({ cpu: '10m' }), resizePolicy: [{ resourceName: 'cpu', restartPolicy: 'RestartContainer' }] }),
    READY,
    resize('20m', READY),
  ),
  defineCase('ephemeral container misconfigured', pod(), READY, {
    subresource: 'ephemeralcontainers',
    patch: { spec: { ephemeralContainers: [container({ name: 'debug', ...MISSING_ENV })] } },
    expected: 'Running ready: running CreateContainerConfigError',
  }),
];

export const CORPUS: Case[] = [
  ...references,
  ...volumes,
  ...images,
  ...security,
  ...probes,
  ...admission,
  ...lifecycle,
];
