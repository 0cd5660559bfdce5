import pMap from 'p-map';
import { KubelingError } from '../../support/errors.ts';
import type { HostClient } from './host.ts';

const MANAGE = ['get', 'list', 'create', 'patch', 'delete'];

/** All permissions that the runtime needs in the host namespace. Must match the Role in docs/kubernetes-runtime.md. */
export const REQUIRED_RULES = [
  { apiGroups: [''], resources: ['configmaps', 'secrets', 'services'], verbs: MANAGE },
  { apiGroups: ['apps'], resources: ['deployments', 'statefulsets'], verbs: MANAGE },
  { apiGroups: [''], resources: ['persistentvolumeclaims'], verbs: ['get', 'list', 'delete'] },
  { apiGroups: [''], resources: ['pods'], verbs: ['list', 'delete'] },
  { apiGroups: [''], resources: ['pods/log'], verbs: ['get'] },
  { apiGroups: [''], resources: ['pods/portforward'], verbs: ['get', 'create'] },
  { apiGroups: [''], resources: ['events'], verbs: ['list'] },
];

/** Runs before anything is created: a rollback would fail for a user who may create but not delete. */
export async function checkPermissions(host: HostClient, signal: AbortSignal): Promise<void> {
  const { namespace, context } = host.login.choice;
  const actions = REQUIRED_RULES.flatMap(({ apiGroups: [group], resources, verbs }) =>
    resources.flatMap((name) => verbs.map((verb) => ({ group, name, verb }))),
  );
  const denied = new Map<string, string[]>();
  const isAllowed = async ({ group, name, verb }: (typeof actions)[number]) => {
    const [resource, subresource] = name.split('/');
    const review = { spec: { resourceAttributes: { namespace, group, resource, subresource, verb } } };
    const { status } = await host.api.post('/apis/authorization.k8s.io/v1/selfsubjectaccessreviews', review, {
      signal,
    });
    return status.allowed;
  };
  const allowed = await pMap(actions, isAllowed, { concurrency: 8 });
  for (const { name, verb } of actions.filter((_, index) => !allowed[index])) {
    denied.set(name, [...(denied.get(name) ?? []), verb]);
  }
  if (!denied.size) return;
  throw new KubelingError(
    [
      `The host's context ${context} lacks permissions in the namespace ${namespace}. It may not:`,
      ...[...denied].map(([name, verbs]) => `  ${verbs.join(', ')} ${name}`),
      "Check the namespace's name, and bind the user there to the Role in docs/kubernetes-runtime.md.",
    ].join('\n'),
  );
}
