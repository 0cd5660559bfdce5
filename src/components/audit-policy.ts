import { LEASE_GROUP } from '../support/labels.ts';
import { CONTROLLER_MANAGER } from '../support/names.ts';
import type { BuildContext } from './builder.ts';
import { getPreset } from './presets.ts';

/**
 * Returns the user's audit policy, or else one that logs the requests of service accounts and the writes of leases. It
 * shows which requests RBAC denied, and whether a client of an earlier lease still writes.
 */
export function getAuditPolicy(context: BuildContext): object | string | undefined {
  const { overrides, settings } = context;
  if (overrides.auditPolicy) return overrides.auditPolicy;
  if (Object.keys(overrides.extraArgs ?? {}).some((flag) => /^-*audit-/.test(flag))) return undefined;
  const { serviceAccountCredentials = getPreset(context).serviceAccountCredentials } =
    settings.components[CONTROLLER_MANAGER] ?? {};
  // The built-in controllers would otherwise fill the log.
  const exclusions = serviceAccountCredentials
    ? [{ level: 'None', userGroups: ['system:serviceaccounts:kube-system'] }]
    : [];
  return {
    omitStages: ['RequestReceived', 'ResponseStarted'],
    rules: [
      ...exclusions,
      { level: 'Metadata', userGroups: ['system:serviceaccounts'] },
      {
        level: 'Metadata',
        userGroups: [LEASE_GROUP],
        verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'],
      },
    ],
  };
}
