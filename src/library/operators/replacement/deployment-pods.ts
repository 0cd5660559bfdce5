// Finds the Deployment, and the pod whose container the process becomes.
import { parseObjectRef } from '../../../kube/access.ts';
import { type ApiClient, ignoreStatus } from '../../../kube/api.ts';
import type { KubeList, KubeObject } from '../../../kube/objects.ts';
import { UsageError } from '../../../support/errors.ts';
import { SIMULATED_KEY } from '../../../support/real-nodes.ts';
import { AWAITING_PROCESS_MESSAGE, type ReplacementTarget } from '../../../support/replacement.ts';
import { formatSuggestion } from '../../../support/suggest.ts';

export interface TargetOptions {
  replaces: string;
  namespace?: string;
  container?: string;
}

const getAppsPath = (namespace: string) => `/apis/apps/v1/namespaces/${encodeURIComponent(namespace)}`;

export const getTemplateHash = ({ metadata }: KubeObject): string => metadata.labels?.['pod-template-hash'] ?? '';

export async function resolveTarget(
  api: ApiClient,
  options: TargetOptions,
  hasRealNodes = false,
): Promise<ReplacementTarget> {
  const { name, namespace } = parseObjectRef(options.replaces, options);
  if (!/^deploy(ments?(\.apps)?)?\//i.test(options.replaces))
    throw new UsageError(`A process can replace only a Deployment, not ${options.replaces}. Write deployment/NAME.`);
  const deployment = await api
    .get(`${getAppsPath(namespace)}/deployments/${encodeURIComponent(name)}`)
    .catch(ignoreStatus(404));
  if (!deployment) {
    const { items } = await api.get<KubeList>('/apis/apps/v1/deployments');
    const others = items.map(({ metadata }) => `${metadata.name} in ${metadata.namespace}`).join(', ');
    throw new UsageError(
      `There is no Deployment ${name} in the namespace ${namespace}. The cluster has ${others || 'none'}.`,
    );
  }
  const { metadata, spec } = deployment.spec.template;
  if (hasRealNodes && spec.runtimeClassName !== 'simulated' && !spec.nodeSelector?.[SIMULATED_KEY])
    throw new UsageError(
      `The pods of deployment/${name} go to real nodes, which run its image, so no process can replace it. Use loadImage, or give them \`runtimeClassName: simulated\`.`,
    );
  const names: string[] = spec.containers.map((each: { name: string }) => each.name);
  const container =
    options.container ??
    (names.length === 1 ? names[0] : metadata.annotations?.['kubectl.kubernetes.io/default-container']);
  if (!container)
    throw new UsageError(
      `deployment/${name} has the containers ${names.join(', ')}. Choose one with \`container\` or --container.`,
    );
  if (!names.includes(container))
    throw new UsageError(`deployment/${name} has no container ${container}. ${formatSuggestion(container, names)}`);
  if (deployment.spec.replicas === 0)
    throw new UsageError(
      `deployment/${name} has 0 replicas, and the process takes the place of its pods. Scale it to 1.`,
    );
  return { namespace, deployment: name, container };
}

/** Returns the pods of the Deployment's current template that have not ended, or undefined during a change of that. */
export async function listCurrentPods(
  api: ApiClient,
  { namespace, deployment: name }: ReplacementTarget,
): Promise<KubeObject[] | undefined> {
  const [deployment, replicaSets] = await Promise.all([
    api.get(`${getAppsPath(namespace)}/deployments/${name}`).catch(ignoreStatus(404)),
    api.get<KubeList>(`${getAppsPath(namespace)}/replicasets`),
  ]);
  const getRevision = ({ metadata }: KubeObject) => Number(metadata.annotations?.['deployment.kubernetes.io/revision']);
  const [current] = replicaSets.items
    .filter(({ metadata }) => metadata.ownerReferences?.some(({ uid }) => uid === deployment?.metadata.uid))
    .sort((left, right) => getRevision(right) - getRevision(left));
  if (!deployment || !current) return [];
  if (deployment.status.observedGeneration !== deployment.metadata.generation) return undefined;
  const { items } = await api.get<KubeList>(`/api/v1/namespaces/${namespace}/pods`, {
    query: { labelSelector: `pod-template-hash=${getTemplateHash(current)}` },
  });
  return items.filter(
    ({ metadata, status }) =>
      metadata.ownerReferences?.some(({ uid }) => uid === current.metadata.uid) &&
      !metadata.deletionTimestamp &&
      status.phase !== 'Failed',
  );
}

export const findContainerStatus = ({ status }: KubeObject, container: string): KubeObject | undefined =>
  status.containerStatuses?.find(({ name }: KubeObject) => name === container);

/** Whether the pod is scheduled, has its volumes and its configuration, and has run its init containers. */
export function canStartContainer(pod: KubeObject, container: string): boolean {
  const { state, lastState } = findContainerStatus(pod, container) ?? ({} as KubeObject);
  return Boolean(state?.running || lastState?.terminated || state?.waiting?.message === AWAITING_PROCESS_MESSAGE);
}

/** Says why none of the Deployment's pods can start. */
export async function describeBlockedPods(api: ApiClient, target: ReplacementTarget): Promise<string> {
  const { items } = await api.get<KubeList>(`/api/v1/namespaces/${target.namespace}/events`, {
    query: { fieldSelector: 'type=Warning' },
  });
  const warnings = items
    .filter(({ involvedObject }) => involvedObject.name?.startsWith(target.deployment))
    .map(({ reason, message }) => `${reason}: ${message}`);
  return [...new Set(warnings)].slice(-5).join('\n') || 'It has no warning events.';
}
