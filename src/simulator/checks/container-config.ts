// The checks before a container is created: pkg/kubelet/kubelet_pods.go (`makeEnvironmentVariables`, `makeMounts`) and
// kuberuntime/security_context_others.go.
import type { Lookup } from '../object-cache.ts';
import {
  type Container,
  type EnvVar,
  formatPodName,
  listContainers,
  type Pod,
  type ResourceFieldSelector,
} from '../objects.ts';

/** The variables that a kubelet derives from Services. The simulator does not know which exist. */
const SERVICE_VARIABLE_PATTERN = /_SERVICE_HOST$|_PORT(_|$)/;

export const CREATES_HINT = 'If a program would create it, add its manifest to `creates` in a kubeling pod rule.';

export interface ConfigError {
  message: string;
  isMissingObject?: boolean;
}

const createError = (message: string | undefined): ConfigError | undefined => (message ? { message } : undefined);

const createMissingObjectError = (kind: string, name: string): ConfigError => ({
  message: `${kind} "${name}" not found`,
  isMissingObject: true,
});

/** Returns the cause of a `CreateContainerConfigError`. */
export function checkContainerConfig(pod: Pod, container: Container, lookup: Lookup): ConfigError | undefined {
  const variableNames = new Set<string>();
  for (const { prefix = '', secretRef, configMapRef } of container.envFrom ?? []) {
    const kind = secretRef ? 'secret' : 'configmap';
    const { name = '', optional } = secretRef ?? configMapRef ?? {};
    const stored = lookup(`${kind}s`, `${pod.metadata.namespace}/${name}`);
    if (!stored && !optional) return createMissingObjectError(kind, name);
    for (const key of stored?.keys ?? []) variableNames.add(`${prefix}${key}`);
  }
  for (const variable of container.env ?? []) {
    const error = checkVariable(pod, variable, lookup);
    if (error) return error;
    if (variable.value || variable.valueFrom) variableNames.add(variable.name);
    else variableNames.delete(variable.name);
  }
  return createError(checkSubPaths(container, variableNames) ?? checkNonRoot(pod, container));
}

function checkVariable(pod: Pod, { valueFrom = {} }: EnvVar, lookup: Lookup): ConfigError | undefined {
  const { secretKeyRef, configMapKeyRef, resourceFieldRef } = valueFrom;
  const reference = secretKeyRef ?? configMapKeyRef;
  if (!reference || reference.optional) return createError(findUnknownContainer(pod, resourceFieldRef));
  const kind = secretKeyRef ? 'Secret' : 'ConfigMap';
  const objectKey = `${pod.metadata.namespace}/${reference.name}`;
  const stored = lookup(secretKeyRef ? 'secrets' : 'configmaps', objectKey);
  if (!stored) return createMissingObjectError(kind.toLowerCase(), reference.name);
  return stored.keys.includes(reference.key)
    ? undefined
    : { message: `couldn't find key ${reference.key} in ${kind} ${objectKey}` };
}

export function findUnknownContainer(pod: Pod, { containerName }: ResourceFieldSelector = {}): string | undefined {
  if (!containerName || listContainers(pod).some(({ name }) => name === containerName)) return undefined;
  return `container ${containerName} not found`;
}

function checkSubPaths({ volumeMounts = [] }: Container, variableNames: Set<string>): string | undefined {
  const missing = volumeMounts
    .flatMap(({ subPathExpr }) => (subPathExpr ? [...subPathExpr.matchAll(/\$\$|\$\(([^)]*)\)/g)] : []))
    .flatMap(([, name]) => (name && !variableNames.has(name) && !SERVICE_VARIABLE_PATTERN.test(name) ? name : []));
  return missing.length ? `missing value for ${[...new Set(missing)].sort().join(', ')}` : undefined;
}

function checkNonRoot(pod: Pod, { name, securityContext }: Container): string | undefined {
  const { runAsNonRoot, runAsUser } = { ...pod.spec.securityContext, ...securityContext };
  if (!runAsNonRoot || runAsUser !== 0) return undefined;
  return `container's runAsUser breaks non-root policy (pod: "${formatPodName(pod)}", container: ${name})`;
}

const PROBE_TYPES = { startupProbe: 'Startup', readinessProbe: 'Readiness', livenessProbe: 'Liveness' } as const;

/** Returns the probes whose port name the container does not declare: pkg/probe/util.go. */
export function listFailingProbes(container: Container): { type: string; message: string }[] {
  return Object.entries(PROBE_TYPES).flatMap(([field, type]) => {
    const probe = container[field as keyof typeof PROBE_TYPES];
    const port = (probe?.httpGet ?? probe?.tcpSocket)?.port;
    if (typeof port !== 'string' || container.ports?.some(({ name }) => name === port)) return [];
    const error = `strconv.Atoi: parsing "${port}": invalid syntax`;
    return { type, message: `${type} probe errored and resulted in unknown state: ${error}` };
  });
}
