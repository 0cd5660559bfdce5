import type { OperationOptions } from '../spec/runtime.ts';

export { lockEvents } from '../cluster/lock-events.ts';

export type ProgressListener = NonNullable<OperationOptions['onProgress']>;
