import { type ApiClient, ignoreStatus } from '../../kube/api.ts';
import type { KubeList } from '../../kube/objects.ts';
import type { AdmissionRequest } from '../../webhook/review.ts';
import { DEFAULT_QUEUE, getQueuePath, type Queue } from './api.ts';
import { collectIssues } from './issues.ts';

const HIERARCHY = 'volcano.sh/hierarchy';
const WEIGHTS = 'volcano.sh/hierarchy-weights';
const DECIMAL = /^\+?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

export function setQueueDefaults(queue: Queue): void {
  queue.spec ??= {};
  queue.spec.reclaimable ??= true;
  queue.spec.weight ||= 1;
  const { annotations = {} } = queue.metadata;
  const { [HIERARCHY]: hierarchy, [WEIGHTS]: weights } = annotations;
  if (hierarchy && weights && !hierarchy.startsWith('root')) {
    Object.assign(annotations, { [HIERARCHY]: `root/${hierarchy}`, [WEIGHTS]: `1/${weights}` });
  }
}

export const createQueueValidator =
  (api: ApiClient) =>
  async (queue: Queue | null, { operation, name }: AdmissionRequest<Queue>): Promise<string[]> => {
    if (!queue) return [`queue ${name} does not exist`];
    if (operation === 'DELETE')
      return collectIssues(queue.metadata.name === DEFAULT_QUEUE && 'the default queue must stay');
    const state = queue.status?.state;
    return collectIssues(
      (queue.spec?.weight ?? 0) <= 0 && 'spec.weight must be above 0',
      state && !['Open', 'Closed'].includes(state) && `status.state must be Open or Closed, not ${state}`,
      await validateHierarchy(api, queue),
    );
  };

async function validateHierarchy(api: ApiClient, { metadata }: Queue): Promise<string[]> {
  const { [HIERARCHY]: hierarchy = '', [WEIGHTS]: weights = '' } = metadata.annotations ?? {};
  if (!hierarchy && !weights) return [];
  if (hierarchy.split('/').length !== weights.split('/').length) {
    return [`${HIERARCHY} (${hierarchy}) and ${WEIGHTS} (${weights}) must have the same number of parts`];
  }
  if (!weights.split('/').every((weight) => DECIMAL.test(weight) && Number(weight) > 0)) {
    return [`${WEIGHTS} (${weights}) must be numbers above 0`];
  }
  const { items } = await api.get<KubeList<Queue>>(getQueuePath());
  return items.flatMap(({ metadata: { name, annotations } }) => {
    const other = annotations?.[HIERARCHY];
    const isBelow = name !== metadata.name && other?.startsWith(hierarchy);
    return isBelow ? `${HIERARCHY} (${hierarchy}) is the beginning of queue ${name}'s (${other})` : [];
  });
}

/** Returns the reason if a queue is not open. A queue without a state is new, and is about to be opened. */
export async function validateQueueIsOpen(api: ApiClient, name: string): Promise<string[]> {
  const queue = await api.get<Queue>(getQueuePath(name)).catch(ignoreStatus(404));
  if (!queue) return [`queue ${name} does not exist`];
  const state = queue.status?.state || 'Open';
  return collectIssues(state !== 'Open' && `queue ${name} is ${state}, and only an Open queue takes work`);
}
