import { EventEmitter } from 'node:events';

/** Reports the process that a cluster lock waits for. Without a listener, the notice goes to stderr. */
export const lockEvents = new EventEmitter<{ wait: [notice: string] }>();
