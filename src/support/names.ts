export const DEFAULT_CLUSTER = 'default';

/** Returns the cluster to open when no name is specified. Under `kubeling run` it must never be the user's own. */
export const getDefaultClusterName = (): string => process.env.KUBELING_CLUSTER || DEFAULT_CLUSTER;

export const NAME_PATTERN = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

export const NAME_RULE =
  'must be 1 to 63 lowercase letters, digits or hyphens, and begin and end with a letter or digit';

export const APISERVER = 'kube-apiserver';
export const CONTROLLER_MANAGER = 'kube-controller-manager';
export const SCHEDULER = 'kube-scheduler';
