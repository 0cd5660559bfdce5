// RBAC and admission read from informers, which do not expose their revision. But an informer applies events in order:
// once a marker that was created after the restore takes effect, so have all the writes of the restore.
import { randomBytes } from 'node:crypto';
import { type ApiClient, ApiError, hasStatus } from '../../kube/api.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { isClaimAdmitted } from './limit-ranges.ts';
import { pollUntil } from './poll.ts';

const MARKER_TIMEOUT_MS = 5000;
export const MARKER_NAMESPACE = 'kube-system';
const LABEL = 'kubeling/marker';
const ADMISSION = 'admissionregistration.k8s.io';
const RBAC = 'rbac.authorization.k8s.io';
/** Few webhooks or policies match this rule. */
const PROBE_RULE = { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['podtemplates'] };
export const POD_TEMPLATE = { spec: { containers: [{ name: 'none', image: 'none' }] } };

/** Mutating webhooks run in the order of their names, so no other webhook's rejection hides this one. */
export const createMarkerName = (): string => `0-kubeling-marker-${randomBytes(4).toString('hex')}`;

interface Marker {
  /** Each gets the marker's name. `status` is written to the subresource. */
  objects: { collection: string; fields: object; status?: object }[];
  /** The marker also matches other requests than the probe, so the probe must pass before and after it. */
  matchesOtherRequests?: boolean;
  isEnforced(api: ApiClient, signal: AbortSignal): Promise<boolean>;
}

/** Sends a dry run with the label of the marker `name`. Returns the message of its rejection, or ''. */
async function sendDryRunProbe(api: ApiClient, namespace: string, name: string, signal: AbortSignal): Promise<string> {
  const body = {
    metadata: { name: 'kubeling-probe', labels: { [LABEL]: name } },
    template: POD_TEMPLATE,
  };
  return api.post(`/api/v1/namespaces/${namespace}/podtemplates`, body, { query: { dryRun: 'All' }, signal }).then(
    () => '',
    (error) => (error instanceof ApiError ? error.message : Promise.reject(error)),
  );
}

const createProbeCheck = (name: string) => async (api: ApiClient, signal: AbortSignal) =>
  (await sendDryRunProbe(api, MARKER_NAMESPACE, name, signal)).includes(name);

const defineWebhookMarker = (resource: string) => (name: string) => {
  // The Service does not exist, so the call fails without leaving the apiserver.
  const hook = {
    name: `${name}.kubeling.invalid`,
    clientConfig: { service: { namespace: MARKER_NAMESPACE, name: 'kubeling-marker' } },
    rules: [PROBE_RULE],
    objectSelector: { matchLabels: { [LABEL]: name } },
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
  };
  const objects = [{ collection: `/apis/${ADMISSION}/v1/${resource}`, fields: { webhooks: [hook] } }];
  return { objects, isEnforced: createProbeCheck(name) };
};

const definePolicyMarker = (kind: 'validating' | 'mutating') => (name: string, version: string) => {
  const matchConstraints = { resourceRules: [PROBE_RULE], objectSelector: { matchLabels: { [LABEL]: name } } };
  const failingPatch = {
    patchType: 'JSONPatch',
    jsonPatch: { expression: '[JSONPatch{op: "remove", path: "/none"}]' },
  };
  const [rules, actions] =
    kind === 'validating'
      ? [{ validations: [{ expression: 'false' }] }, { validationActions: ['Deny'] }]
      : [{ mutations: [failingPatch], reinvocationPolicy: 'Never' }, {}];
  const prefix = `/apis/${ADMISSION}/${version}/${kind}admissionpolic`;
  const objects = [
    { collection: `${prefix}ies`, fields: { spec: { matchConstraints, ...rules } } },
    { collection: `${prefix}ybindings`, fields: { spec: { policyName: name, ...actions } } },
  ];
  return { objects, isEnforced: createProbeCheck(name) };
};

const defineRbacMarker = (kind: 'Role' | 'ClusterRole') => (name: string) => {
  const prefix = `/apis/${RBAC}/v1${kind === 'Role' ? `/namespaces/${MARKER_NAMESPACE}` : ''}/${kind.toLowerCase()}`;
  // Neither the resource nor the user exists.
  const rules = [{ apiGroups: ['kubeling.invalid'], resources: [name], verbs: ['get'] }];
  const binding = { roleRef: { apiGroup: RBAC, kind, name }, subjects: [{ apiGroup: RBAC, kind: 'User', name }] };
  const resourceAttributes = { namespace: MARKER_NAMESPACE, group: 'kubeling.invalid', resource: name, verb: 'get' };
  const review = { spec: { user: name, resourceAttributes } };
  return {
    objects: [
      { collection: `${prefix}s`, fields: { rules } },
      { collection: `${prefix}bindings`, fields: binding },
    ],
    isEnforced: async (api: ApiClient, signal: AbortSignal) =>
      (await api.post('/apis/authorization.k8s.io/v1/subjectaccessreviews', review, { signal })).status.allowed,
  };
};

const defineQuotaMarker = (name: string): Marker => {
  const hard = { 'count/podtemplates': '0' };
  const collection = `/api/v1/namespaces/${MARKER_NAMESPACE}/resourcequotas`;
  const objects = [{ collection, fields: { spec: { hard } }, status: { hard, used: hard } }];
  return { objects, matchesOtherRequests: true, isEnforced: createProbeCheck(name) };
};

const defineLimitRangeMarker = (): Marker => {
  const fields = { spec: { limits: [{ type: 'PersistentVolumeClaim', max: { storage: '6Ei' } }] } };
  return {
    objects: [{ collection: `/api/v1/namespaces/${MARKER_NAMESPACE}/limitranges`, fields }],
    matchesOtherRequests: true,
    isEnforced: async (api, signal) => !(await isClaimAdmitted(api, MARKER_NAMESPACE, '7Ei', signal)),
  };
};

type MarkerTable = [prefixes: string[], createMarker: (name: string, version: string) => Marker][];

const WEBHOOK_AND_POLICY_MARKERS: MarkerTable = [
  [['mutatingwebhookconfigurations'], defineWebhookMarker('mutatingwebhookconfigurations')],
  [['validatingwebhookconfigurations'], defineWebhookMarker('validatingwebhookconfigurations')],
  [['mutatingadmissionpolicies', 'mutatingadmissionpolicybindings'], definePolicyMarker('mutating')],
  [['validatingadmissionpolicies', 'validatingadmissionpolicybindings'], definePolicyMarker('validating')],
];
const LATER_MARKERS: MarkerTable = [
  [['resourcequotas'], defineQuotaMarker],
  [['limitranges'], defineLimitRangeMarker],
  [['roles', 'rolebindings'], defineRbacMarker('Role')],
  [['clusterroles', 'clusterrolebindings'], defineRbacMarker('ClusterRole')],
];

/** Returns whether the marker took effect and was deleted. The saved state's own admission may prevent either. */
async function waitForMarker(
  api: ApiClient,
  createMarker: MarkerTable[number][1],
  signal: AbortSignal,
): Promise<boolean> {
  const name = createMarkerName();
  for (const version of ['v1', 'v1beta1', 'v1alpha1']) {
    const { objects, matchesOtherRequests, isEnforced } = createMarker(name, version);
    const waitForProbe = (expected: boolean): Promise<boolean> =>
      pollUntil(
        `enforced=${expected} of a marker in ${objects[0]?.collection}`,
        { timeoutMs: MARKER_TIMEOUT_MS, signal },
        async (signal) => (await isEnforced(api, signal)) === expected,
      );
    const createObject = async ({ collection, fields, status }: Marker['objects'][number]): Promise<void> => {
      await api.post(collection, { metadata: { name }, ...fields }, { signal });
      const headers = { 'content-type': 'application/merge-patch+json' };
      if (status)
        await api.send('PATCH', `${collection}/${name}/status`, { headers, body: JSON.stringify({ status }), signal });
    };
    if (matchesOtherRequests && !(await waitForProbe(false))) return false;
    const results = await Promise.allSettled(objects.map(createObject));
    const errors = results.flatMap((result) => (result.status === 'rejected' ? [result.reason] : []));
    if (errors.some((error) => hasStatus(error, 404))) continue;
    if (errors.length) return ignoreRejection(errors[0]);
    if (!(await waitForProbe(true))) return false;
    const deletions = objects.map(({ collection }) => api.delete(`${collection}/${name}`, undefined, { signal }));
    const isDeleted = await Promise.all(deletions).then(() => true, ignoreRejection);
    return isDeleted && (!matchesOtherRequests || waitForProbe(false));
  }
  // No version of the API is served, so nothing enforces its objects.
  return true;
}

export function ignoreRejection(error: unknown): false {
  if (!(error instanceof ApiError)) throw error;
  return logIgnoredError('writing a marker')(error) ?? false;
}

/** Waits until RBAC and admission apply the writes to the resources in `prefixes`. Returns whether that was verified. */
export async function waitForEnforcement(api: ApiClient, prefixes: Set<string>, signal: AbortSignal): Promise<boolean> {
  // In this order, because a webhook that is deleted from etcd could still reject the later markers.
  for (const table of [WEBHOOK_AND_POLICY_MARKERS, LATER_MARKERS]) {
    const required = table.filter(([watched]) => watched.some((prefix) => prefixes.has(prefix)));
    const results = await Promise.all(required.map(([, createMarker]) => waitForMarker(api, createMarker, signal)));
    if (!results.every(Boolean)) return false;
  }
  return true;
}

/** Waits until admission accepts objects in a namespace that was terminating. Returns whether it does. */
export const waitForActiveNamespace = (api: ApiClient, namespace: string, signal: AbortSignal): Promise<boolean> =>
  pollUntil(`an active namespace ${namespace}`, { timeoutMs: MARKER_TIMEOUT_MS, signal }, async (signal) => {
    return !(await sendDryRunProbe(api, namespace, 'kubeling-probe', signal)).includes('being terminated');
  });

/**
 * Makes an apiserver before 1.19 read the allocated cluster IPs and node ports again, which it does only when it
 * allocates one. It allocates both for this Service, and releases them on the name conflict. Returns whether it did.
 */
export function refreshAllocators(api: ApiClient, signal: AbortSignal): Promise<boolean> {
  const duplicate = { metadata: { name: 'kubernetes' }, spec: { type: 'NodePort', ports: [{ port: 443 }] } };
  return api.post('/api/v1/namespaces/default/services', duplicate, { signal }).then(
    () => false,
    (error) => hasStatus(error, 409) || ignoreRejection(error),
  );
}
