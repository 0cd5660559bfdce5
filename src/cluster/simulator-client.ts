import type { RequestOptions } from '../kube/http.ts';
import { getErrorMessage, KubelingError, UsageError } from '../support/errors.ts';
import type { ControlPlane } from './control-plane.ts';
import { formatCommand } from './record.ts';
import { runWithClusterTimeout } from './timeout.ts';

/** Returns the response body. Rejects with the simulator's error message, or with the command that starts it. */
export async function callSimulator(
  controlPlane: ControlPlane,
  method: string,
  path: string,
  options: RequestOptions & { signal: AbortSignal },
): Promise<Buffer> {
  if (!controlPlane.hasComponent('simulator')) {
    const reason =
      controlPlane.settings.preset === 'envtest' ? 'its preset is envtest' : 'components.simulator.enabled is false';
    throw new UsageError(`The cluster ${controlPlane.name} has no simulated nodes or pods, since ${reason}.`);
  }
  const send = async () =>
    (await controlPlane.connect('simulator', { port: 'https', caName: 'ca' })).send(method, path, options);
  const { status, body } = await send().catch((cause) => {
    const command = formatCommand(controlPlane.name, 'start cluster');
    throw new KubelingError(`The simulator does not respond: ${getErrorMessage(cause)}\nStart it with: ${command}`, {
      cause,
    });
  });
  if (status !== 200) throw new KubelingError(JSON.parse(body.toString()).message);
  return body;
}

/** Changes objects of one resource, and resolves when the simulator has processed them. `operation` begins a sentence. */
export function changeSimulation(
  controlPlane: ControlPlane,
  operation: string,
  resource: string,
  change: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  return runWithClusterTimeout(operation, controlPlane.settings, undefined, async (signal) => {
    // First, so that nothing is changed while the simulator is down.
    await callSimulator(controlPlane, 'GET', '/readyz', { signal });
    await change(signal);
    await callSimulator(controlPlane, 'POST', '/catch-up', { query: { resources: resource }, signal });
  });
}
