// Default flags that a component rejects in combination with another flag. The default is omitted if the user sets that one.
import type { Flags } from './flags.ts';

/** A pattern for a user's argument, and the default flags that conflict with it. */
export type FlagConflicts = [argument: RegExp, defaults: string[]][];

export const APISERVER_CONFLICTS: FlagConflicts = [
  [/^--authorization-config=/, ['authorization-mode']],
  [/^--service-account-signing-endpoint=/, ['service-account-key-file', 'service-account-signing-key-file']],
  // Priority and fairness divides the sum of these limits, which must be positive.
  [/^--enable-priority-and-fairness=(1|t|true)$/i, ['max-requests-inflight', 'max-mutating-requests-inflight']],
  // An Endpoints object cannot contain a loopback address.
  [/^--endpoint-reconciler-type=(?!none$)/, ['advertise-address']],
];

export const CONTROLLER_MANAGER_CONFLICTS: FlagConflicts = [
  [/^--cluster-signing-[\w-]+-(cert|key)-file=/, ['cluster-signing-cert-file', 'cluster-signing-key-file']],
  [/^--node-cidr-mask-size-ipv[46]=/, ['node-cidr-mask-size']],
  [/^--node-cidr-mask-size=/, ['node-cidr-mask-size-ipv4', 'node-cidr-mask-size-ipv6']],
];

export const ETCD_CONFLICTS: FlagConflicts = [
  // The election timeout must be at least five heartbeat intervals.
  [/^--heartbeat-interval=/, ['election-timeout']],
];

export function omitConflictingFlags(defaults: Flags, conflicts: FlagConflicts, userArgs: string[]): Flags {
  const omitted = conflicts.flatMap(([pattern, flags]) => (userArgs.some((arg) => pattern.test(arg)) ? flags : []));
  return Object.fromEntries(Object.entries(defaults).filter(([flag]) => !omitted.includes(flag)));
}
