// What the simulator knows about Helm: its hooks, and how it looks up a release.
import type { Lookup } from './object-cache.ts';
import type { Pod, Stored } from './objects.ts';

const HOOK_ANNOTATION = 'helm.sh/hook';

export const HELM_TEST_MESSAGE =
  'This Helm test cannot run on a simulated node, where no container runs, so it fails. ' +
  'Run it on a real node, or set its result with a kubeling pod rule, such as `outcome: succeed`.';

export const isHelmHook = ({ metadata }: Stored): boolean => metadata.annotations?.[HOOK_ANNOTATION] !== undefined;

export const isHelmTest = ({ metadata }: Stored): boolean =>
  /(^|,)\s*test(-success)?\s*(,|$)/i.test(metadata.annotations?.[HOOK_ANNOTATION] ?? '');

/** The pods of a Job do not inherit its annotations. */
export function isHelmTestPod(pod: Pod, lookup: Lookup): boolean {
  const { namespace, ownerReferences } = pod.metadata;
  const job = ownerReferences?.find(({ kind }) => kind === 'Job');
  return isHelmTest(pod) || Boolean(job && lookup('jobs', `${namespace}/${job.name}`)?.isHelmTest);
}

export interface HelmRelease {
  name: string;
  namespace: string;
}

/** Returns the last release whose history a batch of audit events shows being listed. */
export function findQueriedRelease(eventList: Buffer): HelmRelease | undefined {
  // Nearly every batch has none, and need not be parsed.
  if (!eventList.includes('owner%3Dhelm')) return undefined;
  const { items } = JSON.parse(eventList.toString()) as { items: { requestURI: string }[] };
  return items
    .flatMap(({ requestURI }) => {
      const [, namespace, search] = /^\/api\/v1\/namespaces\/([^/]+)\/secrets\?(.*)$/.exec(requestURI) ?? [];
      const [, name] = /^name=([^,]+),owner=helm$/.exec(new URLSearchParams(search).get('labelSelector') ?? '') ?? [];
      return namespace && name ? { name, namespace } : [];
    })
    .at(-1);
}
