// The kubeadm patches in a kind config.
import { UsageError } from '../../support/errors.ts';
import { APISERVER, CONTROLLER_MANAGER, SCHEDULER } from '../../support/names.ts';
import { parseYamlDocument } from '../../yaml/document.ts';
import { type ComponentPatch, isInside, toHostPath, type Volume } from './component-patch.ts';
import { getChild, ignoreField, isTrue, type SourceField, splitPairs, type Translation } from './translation.ts';

/** The part of a node group that a patch can change. */
export interface NodeSettings {
  labels: Record<string, unknown>;
  taints?: unknown[];
  pods?: number;
}

export interface PatchTargets {
  /** The nodes that the patch applies to. The first node of the cluster is initialized, and the others join. */
  nodes: { settings: NodeSettings; isFirst: boolean }[];
  components: Map<string, ComponentPatch>;
  /** The extraMounts of the control-plane nodes. */
  nodeMounts: Volume[];
  /** Receives the extraMounts that a volume refers to. */
  usedMounts: Set<Volume>;
}

const HEADER_FIELDS = { apiVersion: ignoreField, kind: ignoreField, metadata: ignoreField };

export function translateKubeadmPatch(translation: Translation, item: SourceField, targets: PatchTargets): void {
  const patch = parsePatch(translation, item);
  if (!patch) return;
  const kind = getChild(patch, 'kind').value;
  if (kind === 'ClusterConfiguration') {
    translateClusterConfiguration(translation, patch, targets);
  } else if (kind === 'InitConfiguration' || kind === 'JoinConfiguration') {
    const nodes = targets.nodes.filter(({ isFirst }) => isFirst === (kind === 'InitConfiguration'));
    translation.visitFields(patch, {
      ...HEADER_FIELDS,
      nodeRegistration: (field) => translateNodeRegistration(translation, field, nodes),
    });
  } else if (kind === 'KubeletConfiguration') {
    translation.visitFields(patch, {
      ...HEADER_FIELDS,
      maxPods({ value }) {
        for (const { settings } of targets.nodes) settings.pods = Number(value);
      },
    });
  } else {
    translation.rejectField(item, `Remove this patch of ${kind ?? 'no kind'}`);
  }
}

/** A patch is YAML in a string. */
function parsePatch(translation: Translation, item: SourceField): SourceField | undefined {
  try {
    const { value, getLine } = parseYamlDocument(String(item.value), 'line', { getScalarMode: () => 'text' });
    return { value, path: item.path, getLine: (subpath = []) => item.getLine() + getLine(subpath) - 1 };
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    translation.addIssue(item, `is not valid YAML at its ${error.message}`);
    return undefined;
  }
}

/** Arguments are a map up to kubeadm's v1beta3, and a list of names and values from v1beta4. */
function listArguments(translation: Translation, field: SourceField): ComponentPatch['args'] {
  if (!Array.isArray(field.value)) {
    return translation
      .listEntries(field)
      .map(([flag, source]) => ({ flag, value: String(source.value ?? ''), source }));
  }
  return translation.listItems(field).map((source) => ({
    flag: String(getChild(source, 'name').value),
    value: String(getChild(source, 'value').value ?? ''),
    source,
  }));
}

function translateClusterConfiguration(translation: Translation, patch: SourceField, targets: PatchTargets): void {
  const visitComponent =
    (name: string, moreHandlers = {}) =>
    (field: SourceField) => {
      const component = targets.components.getOrInsert(name, { args: [], volumes: [] });
      translation.visitFields(field, {
        extraArgs(list) {
          // Several control-plane nodes often repeat a patch. The last value of a flag wins.
          const args = listArguments(translation, list);
          const flags = new Set(args.map(({ flag }) => flag));
          component.args = [...component.args.filter(({ flag }) => !flags.has(flag)), ...args];
        },
        extraVolumes(list) {
          const volumes = translation.listItems(list).map((source) => resolveVolume(source, targets));
          const paths = new Set(volumes.map(({ mountPath }) => mountPath));
          component.volumes = [...component.volumes.filter(({ mountPath }) => !paths.has(mountPath)), ...volumes];
        },
        ...moreHandlers,
      });
    };
  translation.visitFields(patch, {
    ...HEADER_FIELDS,
    apiServer: visitComponent(APISERVER, { certSANs: translation.copyTo('components', APISERVER, 'extraSANs') }),
    controllerManager: visitComponent(CONTROLLER_MANAGER),
    scheduler: visitComponent(SCHEDULER),
    etcd: (field) => translation.visitFields(field, { local: visitComponent('etcd') }),
    imageRepository: translation.copyTo('kubeImageRepository'),
    networking: (field) =>
      translation.visitFields(field, {
        podSubnet: translation.copyTo('networking', 'podSubnet'),
        serviceSubnet: translation.copyTo('networking', 'serviceSubnet'),
      }),
  });
}

/** A volume's hostPath is a path in the node, which an extraMount may map to this machine. */
function resolveVolume(source: SourceField, { nodeMounts, usedMounts }: PatchTargets): Volume {
  const [nodePath, mountPath] = [
    String(getChild(source, 'hostPath').value),
    String(getChild(source, 'mountPath').value),
  ];
  const mount = nodeMounts.findLast((each) => isInside(each.mountPath, nodePath));
  if (mount) usedMounts.add(mount);
  return {
    source,
    mountPath,
    readOnly: isTrue(getChild(source, 'readOnly')),
    hostPath: mount && toHostPath(mount, nodePath),
  };
}

function translateNodeRegistration(translation: Translation, field: SourceField, nodes: PatchTargets['nodes']): void {
  const updateNodes = (update: (settings: NodeSettings) => void) => {
    for (const { settings } of nodes) update(settings);
  };
  // An empty list removes the control plane's default taint.
  const { value: taints } = getChild(field, 'taints');
  if (Array.isArray(taints)) updateNodes((settings) => Object.assign(settings, { taints }));
  translation.visitFields(field, {
    taints: (list) => translation.listItems(list),
    kubeletExtraArgs(list) {
      for (const { flag, value, source } of listArguments(translation, list)) {
        if (flag === 'node-labels') {
          updateNodes(({ labels }) => Object.assign(labels, Object.fromEntries(splitPairs({ ...source, value }))));
        } else if (flag === 'max-pods') {
          updateNodes((settings) => Object.assign(settings, { pods: Number(value) }));
        } else if (flag === 'register-with-taints') {
          updateNodes((settings) =>
            Object.assign(settings, { taints: [...(settings.taints ?? []), ...value.split(',').map(parseTaint)] }),
          );
        } else {
          translation.rejectField(source, 'Simulated nodes run no kubelet');
        }
      }
    },
  });
}

/** Parses `KEY[=VALUE]:EFFECT`. */
function parseTaint(text: string): object {
  const [pair = '', effect] = text.trim().split(':');
  const [key, value] = pair.split('=');
  return { key, ...(value && { value }), effect };
}
