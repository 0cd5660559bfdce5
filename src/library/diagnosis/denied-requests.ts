import { type AuditEvent, readAuditEvents } from '../../cluster/audit-log.ts';
import type { ControlPlane } from '../../cluster/control-plane.ts';

const DENIAL_ANNOTATION = '"authorization.k8s.io/decision":"forbid"';
const SERVICE_ACCOUNT_PREFIX = 'system:serviceaccount:';

export const readDeniedRequests = (
  controlPlane: ControlPlane,
  startTime: number,
  signal: AbortSignal,
): Promise<AuditEvent[]> =>
  readAuditEvents(controlPlane, startTime, (line) => line.includes(DENIAL_ANNOTATION), signal);

function describeSubject({ user, impersonatedUser = user, objectRef }: AuditEvent): string {
  const { username } = impersonatedUser;
  const subject = username.startsWith(SERVICE_ACCOUNT_PREFIX)
    ? `The service account ${username.slice(SERVICE_ACCOUNT_PREFIX.length).replace(':', '/')}`
    : `The user ${username}`;
  // A request for a namespace has that namespace as its scope.
  const isNamespaced = objectRef?.namespace && objectRef.resource !== 'namespaces';
  return `${subject} lacks, ${isNamespaced ? `in the namespace ${objectRef.namespace}` : 'cluster-wide'}:`;
}

function formatRuleTarget({ objectRef, requestURI }: AuditEvent): string {
  if (!objectRef) return `nonResourceURLs: [${JSON.stringify(requestURI.split('?')[0])}]`;
  const { apiGroup = '', resource, subresource } = objectRef;
  return `apiGroups: [${JSON.stringify(apiGroup)}], resources: [${subresource ? `${resource}/${subresource}` : resource}]`;
}

/** Returns, for each subject and scope, the RBAC rules that would have allowed the requests, as YAML. */
export const formatMissingRules = (events: AuditEvent[]): string[] =>
  [...Map.groupBy(events, describeSubject)].flatMap(([subject, subjectEvents]) => [
    subject,
    ...[...Map.groupBy(subjectEvents, formatRuleTarget)].map(([target, targetEvents]) => {
      const verbs = [...new Set(targetEvents.map(({ verb }) => verb))].sort();
      return `  - { ${target}, verbs: [${verbs.join(', ')}] }`;
    }),
  ]);
