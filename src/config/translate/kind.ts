import { posix } from 'node:path';
import { APISERVER } from '../../support/names.ts';
import { type ComponentPatch, isInside, translateComponentPatch, type Volume } from './component-patch.ts';
import { type NodeSettings, translateKubeadmPatch } from './kubeadm.ts';
import { getChild, ignoreField, isTrue, type SourceField, type Translation } from './translation.ts';

const CONTROL_PLANE_KEY = 'node-role.kubernetes.io/control-plane';
const APISERVER_NODE_PORT = 6443;
/** kind's default subnets for the IP families other than IPv4. */
const FAMILY_SUBNETS = new Map([
  ['ipv6', { podSubnet: 'fd00:10:244::/56', serviceSubnet: 'fd00:10:96::/112' }],
  ['dual', { podSubnet: '10.244.0.0/16,fd00:10:244::/56', serviceSubnet: '10.96.0.0/16,fd00:10:96::/112' }],
]);

interface KindNode {
  source: SourceField;
  role: string;
  isFirst: boolean;
  settings: NodeSettings;
  mounts: Volume[];
  patches: SourceField[];
}

export function translateKindCluster(translation: Translation, root: SourceField, directory: string): void {
  translation.visitFields(root, {
    apiVersion: ignoreField,
    kind: ignoreField,
    nodes: ignoreField,
    kubeadmConfigPatches: ignoreField,
    name: translation.copyTo('name'),
    featureGates: translation.copyTo('featureGates'),
    runtimeConfig: translation.copyTo('components', APISERVER, 'runtimeConfig'),
    networking: (field) => translateNetworking(translation, field),
  });
  const nodeList = getChild(root, 'nodes');
  const items = translation.listItems(nodeList);
  const nodes = (items.length ? items : [{ ...nodeList, value: {} }]).map((item) =>
    readNode(translation, item, items.length > 1),
  );
  const controlPlaneNodes = nodes.filter(({ role }) => role === 'control-plane');
  if (controlPlaneNodes[0]) controlPlaneNodes[0].isFirst = true;

  const nodeMounts = controlPlaneNodes.flatMap(({ mounts }) => mounts);
  const targets = { components: new Map<string, ComponentPatch>(), nodeMounts, usedMounts: new Set<Volume>() };
  for (const patch of translation.listItems(getChild(root, 'kubeadmConfigPatches'))) {
    translateKubeadmPatch(translation, patch, { ...targets, nodes });
  }
  for (const node of nodes) {
    for (const patch of node.patches) translateKubeadmPatch(translation, patch, { ...targets, nodes: [node] });
  }
  for (const [name, patch] of targets.components) {
    const nestedMounts = patch.volumes.flatMap((volume) => findNestedMounts(volume, nodeMounts, targets.usedMounts));
    const volumes = [
      ...patch.volumes.filter((volume) => !nestedMounts.some(({ parent }) => parent === volume)),
      ...nestedMounts,
    ];
    const options = { directory, fallbackVolumes: nodeMounts };
    for (const volume of translateComponentPatch(translation, name, { ...patch, volumes }, options)) {
      targets.usedMounts.add(volume);
    }
  }
  const usedPaths = new Set([...targets.usedMounts].map(({ mountPath }) => mountPath));
  for (const { role, mounts } of nodes) {
    const unused = mounts.filter(({ mountPath }) => role !== 'control-plane' || !usedPaths.has(mountPath));
    for (const { source } of unused) translation.rejectField(source, 'Simulated nodes have no file system');
  }
  translation.setField(['nodes'], { ...nodeList, getLine: () => nodeList.getLine() }, groupNodes(nodes));
}

/** For a volume of a node's own directory, returns the extraMounts inside that directory, as the component sees them. */
function findNestedMounts(parent: Volume, nodeMounts: Volume[], usedMounts: Set<Volume>) {
  if (parent.hostPath) return [];
  const nodePath = String(getChild(parent.source, 'hostPath').value);
  const nested = new Map(
    nodeMounts.filter(({ mountPath }) => isInside(nodePath, mountPath)).map((mount) => [mount.mountPath, mount]),
  );
  return [...nested.values()].map((mount) => {
    usedMounts.add(mount);
    const mountPath = posix.join(parent.mountPath, posix.relative(nodePath, mount.mountPath));
    return { ...mount, mountPath, parent };
  });
}

function translateNetworking(translation: Translation, networking: SourceField): void {
  const family = getChild(networking, 'ipFamily');
  const subnets = FAMILY_SUBNETS.get(String(family.value));
  if (subnets) translation.setField(['networking'], family, { ...subnets });
  translation.visitFields(networking, {
    ipFamily(field) {
      if (!subnets && field.value !== 'ipv4') translation.addIssue(field, 'must be ipv4, ipv6 or dual');
    },
    podSubnet: translation.copyTo('networking', 'podSubnet'),
    serviceSubnet: translation.copyTo('networking', 'serviceSubnet'),
    apiServerAddress: translation.copyTo('components', APISERVER, 'bindAddress'),
    apiServerPort(field) {
      // -1 selects a free port.
      if (field.value !== -1) translation.setField(['components', APISERVER, 'port'], field);
    },
    disableDefaultCNI(field) {
      if (isTrue(field)) translation.rejectField(field, 'Simulated nodes have no CNI');
    },
  });
}

function readNode(translation: Translation, source: SourceField, hasOtherNodes: boolean): KindNode {
  const role = String(getChild(source, 'role').value ?? 'control-plane');
  const settings: NodeSettings = { labels: {} };
  if (role === 'control-plane') {
    settings.labels[CONTROL_PLANE_KEY] = '';
    // kind removes this taint only from a single node.
    if (hasOtherNodes) settings.taints = [{ key: CONTROL_PLANE_KEY, effect: 'NoSchedule' }];
  }
  const node: KindNode = { source, role, isFirst: false, settings, mounts: [], patches: [] };
  translation.visitFields(source, {
    role(field) {
      if (!['control-plane', 'worker'].includes(role)) translation.addIssue(field, 'must be control-plane or worker');
    },
    image: (field) => translateImage(translation, field),
    labels(field) {
      for (const [name, { value }] of translation.listEntries(field)) settings.labels[name] = value;
    },
    kubeadmConfigPatches(list) {
      node.patches = translation.listItems(list);
    },
    extraMounts(list) {
      node.mounts = translation.listItems(list).map((mount) => ({
        source: mount,
        hostPath: String(getChild(mount, 'hostPath').value),
        mountPath: String(getChild(mount, 'containerPath').value),
        readOnly: isTrue(getChild(mount, 'readOnly')),
      }));
    },
    extraPortMappings(list) {
      for (const mapping of translation.listItems(list)) translatePortMapping(translation, mapping, role);
    },
  });
  return node;
}

function translateImage(translation: Translation, field: SourceField): void {
  const version = /(?:^|\/)node:v(\d+\.\d+\.\d+)(?:@|$)/.exec(String(field.value))?.[1];
  const { kubeVersion = version } = translation.config;
  if (!version) translation.rejectField(field, 'Only a node image with a tag such as v1.34.3 is translated');
  else if (version !== kubeVersion) translation.rejectField(field, `All nodes have one version, here ${kubeVersion}`);
  else translation.setField(['kubeVersion'], field, version);
}

function translatePortMapping(translation: Translation, mapping: SourceField, role: string): void {
  if (role !== 'control-plane' || getChild(mapping, 'containerPort').value !== APISERVER_NODE_PORT) {
    translation.rejectField(mapping, 'Nothing listens on a simulated node');
    return;
  }
  translation.visitFields(mapping, {
    containerPort: ignoreField,
    protocol: ignoreField,
    hostPort: translation.copyTo('components', APISERVER, 'port'),
    listenAddress: translation.copyTo('components', APISERVER, 'bindAddress'),
  });
}

/** Nodes with the same role and settings form a group. Groups are named as kind names nodes: worker, worker2. */
function groupNodes(nodes: KindNode[]): object[] {
  const groupCounts = new Map<string, number>();
  const groups = Map.groupBy(nodes, ({ role, settings }) => JSON.stringify([role, settings]));
  return [...groups.values()].map((members) => {
    const { role, settings } = members[0] as KindNode;
    const ordinal = (groupCounts.get(role) ?? 0) + 1;
    groupCounts.set(role, ordinal);
    const { labels, ...rest } = settings;
    const name = ordinal === 1 ? role : `${role}${ordinal}`;
    return { name, count: members.length, ...(Object.keys(labels).length > 0 && { labels }), ...rest };
  });
}
