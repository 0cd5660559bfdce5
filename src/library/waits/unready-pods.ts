import type { ApiClient } from '../../kube/api.ts';
import type { KubeList, KubeObject } from '../../kube/objects.ts';
import { formatLabelSelector } from '../../support/labels.ts';
import { formatSection } from '../diagnosis/section.ts';
import { formatUnreadyPods } from '../diagnosis/symptoms.ts';

/** Describes the pods of `object` that are not ready: itself, those that it selects, or else those of its namespace. */
export function describeUnreadyPods(api: ApiClient, object: KubeObject): Promise<string> {
  const { kind, metadata, spec } = object;
  return formatSection('Pods that are not ready', async (signal) => {
    if (kind === 'Pod') return formatUnreadyPods([object]);
    const labelSelector = formatLabelSelector(spec?.selector?.matchLabels ?? {});
    const path = metadata.namespace ? `/api/v1/namespaces/${metadata.namespace}/pods` : '/api/v1/pods';
    return formatUnreadyPods((await api.get<KubeList>(path, { query: { labelSelector }, signal })).items);
  });
}
