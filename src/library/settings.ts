export { loadSettings } from '../config/load.ts';
export type { ClusterConfig, Settings } from '../config/schema/cluster.ts';
export { durationSchema } from '../config/schema/common.ts';
export { parseOrThrow } from '../config/validation.ts';
