import { existsSync, statfsSync } from 'node:fs';
import { ApiError } from '../kube/api.ts';
import { DiskFullError } from '../support/error-classes.ts';
import { getErrorMessage, indentLines, UsageError } from '../support/errors.ts';
import { MIB } from '../support/units.ts';

/** etcd allocates its write-ahead log in segments of this size, and exits if it cannot. */
const SEGMENT_MIB = 64;
/** etcd allocates two segments as it starts, and may release them when it fails. */
export const CLUSTER_DISK_MIB = 200;

const REMEDY = 'Free space there, or set KUBELING_HOME to a directory on another disk.';

/**
 * Returns an error that names `directory` if its disk is full, and otherwise `error` itself. When etcd exits on a full
 * disk, its clients see only a closed connection or a timeout.
 */
export function explainFullDisk(directory: string, error: unknown): unknown {
  const message = getErrorMessage(error);
  const isUnrelated = error instanceof UsageError || (error instanceof ApiError && error.status < 500);
  if (isUnrelated || error instanceof DiskFullError || !existsSync(directory)) return error;
  const { bavail, bsize, blocks } = statfsSync(directory);
  const freeMib = Math.floor((bavail * bsize) / MIB);
  const requiredMib = /no space left/i.test(message) ? CLUSTER_DISK_MIB : SEGMENT_MIB;
  // Some FUSE file systems report no sizes.
  if (blocks === 0 || freeMib >= requiredMib) return error;
  const symptom = indentLines(message.replaceAll(' Raise --timeout if it is only slow.', ''));
  const headline = `The disk that holds ${directory} is full: ${freeMib} MiB free.`;
  return new DiskFullError(`${headline}\n${symptom}\n${REMEDY}`, directory, error);
}
