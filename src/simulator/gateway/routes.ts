// The routing table for calls to pods. The first route that accepts a target serves it.
import type { RequestListener } from 'node:http';
import type { Simulator } from '../simulator.ts';
import type { PodTarget, Route } from './route.ts';
import { findServingCertificate, listCallers } from './serving-certificate.ts';
import { serveSimulatedPod } from './simulated-pod.ts';
import { dialAddress, forwardTunnel, serveHttps } from './sockets.ts';

/** Serves the HTTPS requests to simulated pods in this process, in place of their program. */
export interface StandIn {
  matches(target: PodTarget): boolean;
  handleRequest: RequestListener;
}

export function createRoutes(simulator: Simulator, standIns: StandIn[]): Route[] {
  const routeToRealPod: Route = ({ pod, port }) =>
    simulator.nodes.records.get(pod.spec.nodeName)?.isSimulated === false
      ? dialAddress({ host: pod.status.podIP as string, port }).then(forwardTunnel)
      : undefined;

  const routeToLocalProcess: Route = ({ pod, port }) =>
    simulator.replacements.findByPort(pod, port)?.dial(pod, port).then(forwardTunnel);

  const serveStandIn = async (target: PodTarget, { handleRequest }: StandIn) => {
    const callers = await listCallers(simulator.client, target);
    return serveHttps(await findServingCertificate(simulator, target, callers), handleRequest);
  };
  const routeToStandIn: Route = (target) => {
    const standIn = standIns.find((each) => each.matches(target));
    return standIn && serveStandIn(target, standIn);
  };

  return [routeToRealPod, routeToLocalProcess, routeToStandIn, (target) => serveSimulatedPod(simulator, target)];
}
