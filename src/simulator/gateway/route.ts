// The types of the routing table.
import type { Duplex } from 'node:stream';
import type { KubeObject } from '../../kube/objects.ts';
import { KubelingError } from '../../support/errors.ts';
import type { Pod } from '../objects.ts';

/** A port of a pod that the apiserver dials, by the pod's address or by a Service's. */
export interface PodTarget {
  pod: Pod;
  port: number;
  /** The Service that was dialed, or else every Service that selects the pod. */
  services: KubeObject[];
}

/** Takes over a tunnel that the gateway has accepted. */
export type TunnelHandler = (socket: Duplex) => void;

/** Returns undefined for a target that is not its own, and rejects to refuse the call. */
export type Route = (target: PodTarget) => Promise<TunnelHandler> | undefined;

/** The apiserver quotes the message in the error of the request that needed the call. */
export class RefusalError extends KubelingError {
  override name = 'RefusalError';
}
