import type { Failure } from './checks/admission.ts';
import type { VolumeContext } from './checks/volumes.ts';
import type { Clock } from './clock.ts';
import type { PodEvent } from './events.ts';
import type { Replacement } from './replacements/replacement.ts';
import type { PodScript } from './script.ts';

/** The input of one sync of a pod, and the events that it produces. */
export interface PodContext extends VolumeContext {
  script: PodScript;
  /** Why the script is invalid, or its `creates` failed. No container starts or is ready while there is one. */
  scriptError: string | undefined;
  clock: Clock;
  hostIPs: string[];
  /** Allocates the pod's addresses on the first call. Returns a failure while the node has none free. */
  getPodIPs(): string[] | Failure;
  /** Attaches the pod's volumes. Returns a failure for each that another node has. */
  attachVolumes(): Failure[];
  checkResize(): Failure | undefined;
  /** Returns the local process that replaces this container. */
  findReplacement?(containerName: string): Pick<Replacement, 'getState'> | undefined;
  /** A Normal event reports a transition. A Warning reports a state, so each sync produces it again. */
  events: PodEvent[];
}

export const addWarning = ({ events }: PodContext, { reason, message }: Failure, containerName?: string): void =>
  void events.push({ type: 'Warning', reason, message, containerName });

export const addNormalEvent = ({ events }: PodContext, reason: string, message: string, containerName?: string): void =>
  void events.push({ type: 'Normal', reason, message, containerName });
