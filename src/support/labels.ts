/** On objects that contain the address or CA of one cluster. A reset keeps them, and a snapshot omits them. */
export const IDENTITY_LABEL = 'kubeling/identity';
export const IDENTITY_LABELS = { [IDENTITY_LABEL]: 'true' };

/** On objects that refer to a process outside the cluster. A reset deletes them, and a snapshot omits them. */
export const TRANSIENT_LABEL = 'kubeling/transient';
export const TRANSIENT_LABELS = { [TRANSIENT_LABEL]: 'true' };

/** The group of every lease's client certificate, whose writes the default audit policy logs. */
export const LEASE_GROUP = 'kubeling:lease';

export const formatLabelSelector = (labels: Record<string, string>): string =>
  Object.entries(labels)
    .map((label) => label.join('='))
    .join(',');
