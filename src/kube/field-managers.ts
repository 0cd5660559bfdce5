export const APPLY_MANAGER = 'kubeling';
/** The field manager of a create or merge patch in place of an apply. It sets them apart from `cluster.patch`. */
export const FALLBACK_MANAGER = 'kubeling-merge';

/** Returns whether an entry of managedFields is from kubeling's `apply`. */
export const isWrittenByApply = ({ manager, operation }: { manager: string; operation: string }): boolean =>
  manager === FALLBACK_MANAGER || (manager === APPLY_MANAGER && operation === 'Apply');
