import type { V1Pod } from '@kubernetes/client-node';
import type { ResourceGroup } from '../../config/schema/admission.ts';
import { type ApiClient, ignoreStatus } from '../../kube/api.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { getResourcePath } from '../../kube/resources.ts';
import type { AdmissionRequest } from '../../webhook/review.ts';
import { DEFAULT_QUEUE, POD_GROUPS, type PodGroup } from './api.ts';
import { collectIssues } from './issues.ts';
import { validateQueueIsOpen } from './queues.ts';

const QUEUE_NAME = 'scheduling.volcano.sh/queue-name';
const GROUP_NAME = 'scheduling.k8s.io/group-name';
const RESOURCE_GROUP = 'volcano.sh/resource-group';
const BUDGETS = ['volcano.sh/jdb-min-available', 'volcano.sh/jdb-max-unavailable'];
const BUDGET_VALUE = /^0*([1-9]\d*|[1-9]\d?%)$/;

export const createPodGroupDefaulter =
  (api: ApiClient) =>
  async (group: PodGroup, { namespace }: AdmissionRequest<PodGroup>): Promise<void> => {
    if (group.spec?.queue) return;
    const namespaceObject = await api.get(`/api/v1/namespaces/${namespace}`).catch(ignoreStatus(404));
    group.spec = { ...group.spec, queue: namespaceObject?.metadata.annotations?.[QUEUE_NAME] || DEFAULT_QUEUE };
  };

export const createPodValidator =
  (api: ApiClient, schedulers: string[]) =>
  async (pod: V1Pod, { namespace }: AdmissionRequest<V1Pod>): Promise<string[]> => {
    if (!schedulers.includes(pod.spec?.schedulerName ?? '')) return [];
    const annotations = pod.metadata?.annotations ?? {};
    const { [GROUP_NAME]: groupName, [QUEUE_NAME]: queue } = annotations;
    if (groupName) {
      const group = await api.get<PodGroup>(getResourcePath(POD_GROUPS, namespace, groupName)).catch(ignoreStatus(404));
      if (!group) return [`PodGroup ${groupName} does not exist in namespace ${namespace}`];
      return group.spec?.queue ? validateQueueIsOpen(api, group.spec.queue) : [];
    }
    const budgets = BUDGETS.filter((name) => name in annotations);
    return collectIssues(
      queue && (await validateQueueIsOpen(api, queue)),
      budgets.length > 1 && `a pod may have only one of ${BUDGETS.join(' and ')}`,
      budgets
        .filter((name) => !BUDGET_VALUE.test(annotations[name] ?? ''))
        .map((name) => `${name} must be a whole number above 0, or 1% to 99%, not "${annotations[name]}"`),
    );
  };

/** Applies the first resource group that the pod belongs to. */
export const createResourceGroupMutator =
  (groups: () => Promise<ResourceGroup[]>) =>
  async ({ metadata, spec }: KubeObject, { namespace = '' }: AdmissionRequest): Promise<void> => {
    const group = (await groups()).find((each) => matchesResourceGroup(each, namespace, metadata.annotations));
    if (!group) return;
    if (group.labels) spec.nodeSelector = { ...spec.nodeSelector, ...group.labels };
    if (group.tolerations) spec.tolerations = [...(spec.tolerations ?? []), ...group.tolerations];
    if (group.schedulerName) spec.schedulerName = group.schedulerName;
    spec.affinity ??= group.affinity;
  };

function matchesResourceGroup(
  { resourceGroup, object }: ResourceGroup,
  namespace: string,
  annotations: Record<string, string> = {},
) {
  const { key, value = [] } = object ?? {};
  if (key === 'namespace') return value.includes(namespace);
  const isAnnotated = value.some((pair) => {
    const [, name = '', , expected] = /^\s*(.*?)\s*:\s*(["']?)(.*?)\2\s*$/.exec(pair) ?? [];
    return expected !== undefined && annotations[name] === expected;
  });
  return isAnnotated || (!key && annotations[RESOURCE_GROUP] === resourceGroup);
}
