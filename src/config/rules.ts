import { parseCidrList } from '../support/ip.ts';
import { NAME_PATTERN, NAME_RULE } from '../support/names.ts';
import { hasRealGroup } from '../support/real-nodes.ts';
import { isRecord } from '../support/records.ts';
import { formatSuggestion } from '../support/suggest.ts';
import { validateServingFlags } from './extra-args.ts';
import type { Settings } from './schema/cluster.ts';
import { BUILT_IN_COMPONENTS, programFields, SCHEDULER_ONLY_FIELDS } from './schema/control-plane.ts';
import { validateNetworking } from './schema/networking.ts';
import type { ValidationIssue } from './validation.ts';

const MAX_COMPONENTS = 100;

/** Validates custom components. Accepts unvalidated input, so that its issues are reported with the schema's. */
export function validateComponents(components: unknown): ValidationIssue[] {
  if (!isRecord(components)) return [];
  if (Object.keys(components).length > MAX_COMPONENTS) {
    return [{ path: ['components'], problem: `has more than the limit of ${MAX_COMPONENTS} entries` }];
  }
  return Object.entries(components).flatMap(([name, component]): ValidationIssue[] => {
    const path = ['components', name];
    if (!isRecord(component)) return [];
    if (BUILT_IN_COMPONENTS.includes(name)) {
      const isApiserverDisabled = name === 'kube-apiserver' && component.enabled === false;
      return isApiserverDisabled
        ? [{ path: [...path, 'enabled'], problem: 'cannot be false: the apiserver is the cluster' }]
        : [];
    }
    if (!NAME_PATTERN.test(name)) return [{ path, problem: NAME_RULE }];
    const isScheduler = component.kind === 'scheduler';
    if (!isScheduler && !component.binary && !component.image) {
      const hint = formatSuggestion(name, BUILT_IN_COMPONENTS);
      return [{ path, problem: `is not built in, and has no binary or image of its own. ${hint}` }];
    }
    const misplaced = (isScheduler ? Object.keys(programFields) : SCHEDULER_ONLY_FIELDS).filter(
      (key) => key in component,
    );
    const problem = isScheduler ? 'does not apply to a scheduler. Remove it' : 'needs `kind: scheduler` beside it';
    return misplaced.map((key) => ({ path: [...path, key], problem }));
  });
}

/** Validates constraints between fields. */
export function validateSettings(settings: Omit<Settings, 'origins'>): ValidationIssue[] {
  return [
    ...validateNetworking(settings.networking),
    ...validatePorts(settings.components),
    ...validateEtcd(settings.components),
    ...(hasRealGroup(settings.nodes) ? validateRealNodes(settings) : []),
    ...validateServingFlags(settings),
  ];
}

function validatePorts(components: Settings['components']): ValidationIssue[] {
  const fixed = Object.entries(components).filter(([, component]) => component?.port && component.enabled !== false);
  const namesByPort = new Map<number | undefined, string>();
  return fixed.flatMap(([name, component]) => {
    const first = namesByPort.getOrInsert(component?.port, name);
    return first === name
      ? []
      : [{ path: ['components', name, 'port'], problem: `is also ${first}'s. Choose another` }];
  });
}

function validateEtcd(components: Settings['components']): ValidationIssue[] {
  const hasOwnEtcd = Object.keys(components['kube-apiserver']?.extraArgs ?? {}).some((flag) =>
    flag.endsWith('etcd-servers'),
  );
  if (components.etcd?.enabled !== false || hasOwnEtcd) return [];
  const problem = 'is false, so the apiserver needs an etcd of yours: give it `etcd-servers` in its extraArgs';
  return [{ path: ['components', 'etcd', 'enabled'], problem }];
}

function validateRealNodes({ runtime, networking, components, nodes }: Omit<Settings, 'origins'>): ValidationIssue[] {
  const issues: ValidationIssue[] = [];
  const addIssue = (path: ValidationIssue['path'], problem: string) => issues.push({ path, problem });
  if (runtime !== 'docker')
    addIssue(['runtime'], `is ${runtime}, which cannot run real nodes. Remove it, or set it to docker`);
  if (components.simulator?.enabled === false)
    addIssue(['nodes'], 'has real nodes, which need the simulator: it hosts the gateway and provisions volumes');
  if (parseCidrList(networking.podSubnet).some(({ family }) => family === 'IPv6'))
    addIssue(['networking', 'podSubnet'], 'has an IPv6 CIDR, and real nodes have only IPv4. Remove one of the two');
  const hostPorts = new Set(Object.values(components).map((component) => component?.port));
  for (const [index, { name, real, ports = [] }] of nodes.entries()) {
    const namesake = Object.keys(components).find((component) => component.replace(/-\d+$/, '-N') === `${name}-N`);
    if (real && namesake) addIssue(['components', namesake], `has the name of a node of the group ${name}. Rename it`);
    for (const [portIndex, { hostPort }] of ports.entries()) {
      if (hostPorts.has(hostPort))
        addIssue(['nodes', index, 'ports', portIndex, 'hostPort'], 'is published twice. Choose another');
      hostPorts.add(hostPort);
    }
  }
  return issues;
}
