// Runs the commands of node/node.sh.
import type { ComponentSpec } from '../../spec/component.ts';
import type { CommandResult, NodeHost } from '../../spec/runtime.ts';
import { traceStep } from '../../support/debug.ts';
import { indentLines, KubelingError, UsageError } from '../../support/errors.ts';
import type { ControlPlane } from '../control-plane.ts';
import { formatCommand } from '../record.ts';
import { createNotRunningError, readExitStatus } from '../supervisor/start-error.ts';

export type NodeSpec = ComponentSpec & Required<Pick<ComponentSpec, 'node'>>;

export const listNodeSpecs = ({ specs }: ControlPlane): NodeSpec[] =>
  specs.filter((spec): spec is NodeSpec => !!spec.node);

export async function listRunningNodes(controlPlane: ControlPlane): Promise<NodeSpec[]> {
  const running = await controlPlane.runtime.listRunning();
  return listNodeSpecs(controlPlane).filter(({ name }) => Object.hasOwn(running, name));
}

export function openNodeHost({ runtime, settings }: ControlPlane): Promise<NodeHost> {
  if (runtime.openNodeHost) return runtime.openNodeHost();
  throw new UsageError(`The ${settings.runtime} runtime cannot run real nodes. Use --runtime docker.`);
}

export function assertCommandSucceeded({ exitCode, output }: CommandResult, subject: string, advice: string): void {
  if (exitCode === 0) return;
  throw new KubelingError(`${subject} failed with exit code ${exitCode}.\n${indentLines(output.trim())}\n${advice}`);
}

/** Returns the command's output. */
export function runNodeCommand(
  controlPlane: ControlPlane,
  node: string,
  args: string[],
  options: { env?: Record<string, string>; signal: AbortSignal },
): Promise<string> {
  return traceStep(`${node}: ${args.join(' ')}`, async () => {
    try {
      const result = await (await openNodeHost(controlPlane)).runCommand(node, args, options);
      const advice = `Check \`${formatCommand(controlPlane.name, `logs ${node}`)}\`.`;
      assertCommandSucceeded(result, `${args[0]} on the node ${node}`, advice);
      return result.output;
    } catch (error) {
      if (options.signal.aborted || Object.hasOwn(await controlPlane.runtime.listRunning(), node)) throw error;
      throw await createNotRunningError(controlPlane, node, await readExitStatus(controlPlane, node), 'unexpectedly');
    }
  });
}
