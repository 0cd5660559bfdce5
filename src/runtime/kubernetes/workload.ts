import { isIPv6 } from 'node:net';
import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import type { KubeObject } from '../../kube/objects.ts';
import type { ComponentSpec } from '../../spec/component.ts';
import type { RuntimeContext } from '../../spec/runtime.ts';
import { UsageError } from '../../support/errors.ts';
import { MIB } from '../../support/units.ts';
import { addOwnerMetadata, type ObjectTemplate } from './host.ts';
import { getWorkloadName, LABELS } from './names.ts';

export const FILES_DIRECTORY = '/etc/kubernetes';
export const DATA_DIRECTORY = '/var/lib/kubeling';
export const CONTAINER = 'main';

const NON_ROOT = 65532;

export const getWildcardAddress = (serviceIp = ''): string => (isIPv6(serviceIp) ? '::' : '0.0.0.0');

export const getSelector = (id: string, component: string) => ({ [LABELS.id]: id, [LABELS.component]: component });

/** Returns the image. Throws if the spec depends on local binaries or paths. */
export function requireImage({ name, program, mounts }: ComponentSpec): string {
  const createError = (problem: string, advice: string) =>
    new UsageError(`${name} ${problem}, but on the kubernetes runtime it runs on another machine.\n${advice}`);
  if (program.binary) throw createError(`is given the binary ${program.binary}`, 'Give it an image instead.');
  if (!program.image) throw createError('has no image', 'Give it one.');
  if (mounts?.[0])
    throw createError(`mounts ${mounts[0].hostPath}`, 'Put the files in its image, or use another runtime.');
  return program.image;
}

/**
 * Builds a component's objects: its files, and a Deployment, or a StatefulSet with one claim per pod if it stores data.
 */
export function buildWorkloadObjects(
  { id, name: cluster, host }: RuntimeContext,
  root: KubeObject,
  spec: ComponentSpec,
  files: Record<string, Buffer>,
): { supports: ObjectTemplate[]; workload: ObjectTemplate } {
  const name = getWorkloadName(id, spec.name);
  const labels = getSelector(id, spec.name);
  const metadata = { name, labels };
  const isBundle = (path: string) => 'bundle' in (spec.files[path] ?? {});
  const secret = packFiles(spec, files, (path) => !isBundle(path));
  const bundles = packFiles(spec, files, isBundle);
  const hasBundles = bundles.items.length > 0;

  const supports: ObjectTemplate[] = [{ kind: 'Secret', metadata, data: secret.data }];
  if (hasBundles) supports.push({ kind: 'ConfigMap', metadata, binaryData: bundles.data });

  const sources = [
    { secret: { name, items: secret.items } },
    ...(hasBundles ? [{ configMap: { name, items: bundles.items } }] : []),
  ];
  const pod: V1PodSpec = {
    containers: [buildContainer(spec)],
    volumes: [
      { name: 'files', projected: { defaultMode: 0o440, sources } },
      ...(spec.storesData ? [] : [{ name: 'data', emptyDir: {} }]),
    ],
    securityContext: {
      runAsNonRoot: true,
      runAsUser: NON_ROOT,
      runAsGroup: NON_ROOT,
      fsGroup: NON_ROOT,
      fsGroupChangePolicy: 'OnRootMismatch',
      seccompProfile: { type: 'RuntimeDefault' },
    },
    // A component needs no access to the host's API or its other Services.
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    terminationGracePeriodSeconds: 10,
    imagePullSecrets: host?.imagePullSecrets?.map((name) => ({ name })),
    nodeSelector: spec.workload?.nodeSelector,
    tolerations: spec.workload?.tolerations,
  };
  const replicas = spec.workload?.replicas ?? 1;
  const template = { metadata: { labels: { ...labels, [LABELS.name]: cluster } }, spec: pod };
  const common = { replicas, revisionHistoryLimit: 0, selector: { matchLabels: labels }, template };
  const claim = {
    metadata: addOwnerMetadata(root, { name: 'data', labels }),
    spec: {
      accessModes: ['ReadWriteOnce'],
      storageClassName: host?.storageClass,
      resources: { requests: { storage: host?.storageSize ?? '8Gi' } },
    },
  };
  // With OrderedReady, a pod that never became ready would block its own removal.
  const stateful = { serviceName: name, podManagementPolicy: 'Parallel', volumeClaimTemplates: [claim] };
  const workload: ObjectTemplate = spec.storesData
    ? { kind: 'StatefulSet', metadata, spec: { ...common, ...stateful } }
    : { kind: 'Deployment', metadata, spec: common };
  return { supports, workload };
}

function buildContainer(spec: ComponentSpec): V1Container {
  const { command } = spec.program;
  return {
    name: CONTAINER,
    image: requireImage(spec),
    imagePullPolicy: 'IfNotPresent',
    command: command ? [escapeVariables(command)] : undefined,
    args: spec.args.map(escapeVariables),
    env: Object.entries(spec.env).map(([name, value]) => ({ name, value: escapeVariables(value) })),
    workingDir: spec.workingDirectory,
    resources: spec.workload?.resources,
    volumeMounts: [
      { name: 'files', mountPath: FILES_DIRECTORY, readOnly: true },
      { name: 'data', mountPath: DATA_DIRECTORY },
    ],
    securityContext: {
      allowPrivilegeEscalation: false,
      // The official kube-apiserver binary carries this capability, and cannot be executed without it.
      capabilities: { drop: ['ALL'], add: ['NET_BIND_SERVICE'] },
    },
    ...buildProbes(spec),
  };
}

/** No liveness probe: a control plane that a test deliberately overloads must not be restarted. */
function buildProbes({ probe, ports }: ComponentSpec): Pick<V1Container, 'startupProbe' | 'readinessProbe'> {
  const target = probe && ports[probe.port];
  if (!target || target.audience === 'self') return {};
  const port = target.defaultPort;
  const startupTiming = { periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 3600 };
  // etcd requires a client certificate, which a kubelet does not have, and logs each connection without one.
  if (probe.caName === 'etcd-ca') return { startupProbe: { tcpSocket: { port }, ...startupTiming } };
  const httpGet = { port, path: probe.path, scheme: probe.caName ? 'HTTPS' : 'HTTP' };
  return {
    startupProbe: { httpGet, ...startupTiming },
    readinessProbe: { httpGet, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 6 },
  };
}

/** A kubelet would expand $(NAME), and turn $$ into $. */
const escapeVariables = (text: string): string => text.replaceAll('$', () => '$$');

/** Maps files to the entries of a Secret or ConfigMap, whose keys cannot contain a slash or most other punctuation. */
function packFiles(spec: ComponentSpec, files: Record<string, Buffer>, isIncluded: (path: string) => boolean) {
  const entries = Object.entries(files)
    .filter(([path]) => isIncluded(path))
    .map(([path, content], index) => ({ path, content, key: `${index}-${path.replace(/[^\w.-]/g, '_').slice(-200)}` }));
  if (entries.reduce((sum, { content }) => sum + content.length, 0) > MIB) {
    const [largest] = entries.sort((a, b) => b.content.length - a.content.length);
    throw new UsageError(
      `The files of ${spec.name} are larger than the 1 MiB that a Secret or ConfigMap holds.\n` +
        `Make ${largest?.path} smaller, or put it in the image.`,
    );
  }
  return {
    data: Object.fromEntries(entries.map(({ key, content }) => [key, content.toString('base64')])),
    items: entries.map(({ key, path }) => ({ key, path })),
  };
}
