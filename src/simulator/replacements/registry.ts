import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import { logIgnoredError } from '../../support/debug.ts';
import type { ReplacementTarget, RunnerMessage } from '../../support/replacement.ts';
import { acceptUpgrade } from '../gateway/sockets.ts';
import { getDeploymentName, type Pod } from '../objects.ts';
import { createStatusError } from '../request-context.ts';
import type { Simulator } from '../simulator.ts';
import { Replacement } from './replacement.ts';

/** The local processes that replace containers. */
export class ReplacementRegistry {
  readonly #simulator: Simulator;
  readonly #replacements = new Set<Replacement>();

  constructor(simulator: Simulator) {
    this.#simulator = simulator;
  }

  /** Without `container`, returns the replacement of any container of the pod. */
  find(pod: Pod, container?: string): Replacement | undefined {
    if (this.#replacements.size === 0) return undefined;
    return this.#findByTarget(pod.metadata.namespace, getDeploymentName(pod), container);
  }

  /** A port that no container declares belongs to any replaced one. */
  findByPort(pod: Pod, port: number): Replacement | undefined {
    const owner = pod.spec.containers.find(({ ports }) => ports?.some(({ containerPort }) => containerPort === port));
    return this.find(pod, owner?.name);
  }

  acceptRunner(target: ReplacementTarget, channel: Duplex): void {
    const { namespace, deployment, container } = target;
    if (this.#findByTarget(namespace, deployment, container)) {
      const message = `Another process already replaces the container ${container} of deployment/${deployment}. Stop it first.`;
      throw createStatusError(409, 'Conflict', message);
    }
    const replacement = new Replacement(target, channel, this.#simulator.config.sharesLoopback === true);
    this.#replacements.add(replacement);
    acceptUpgrade(channel, { upgrade: 'kubeling' });
    void this.#readMessages(replacement, channel)
      .catch(logIgnoredError('reading the messages of a runner'))
      .finally(() => {
        this.#replacements.delete(replacement);
        replacement.close();
        this.#closeTunnels(replacement);
        this.#enqueuePods(replacement);
        // The runner waits for this, so that no later call finds the replacement.
        channel.destroy();
      });
  }

  acceptTunnel(id: string, socket: Duplex): void {
    acceptUpgrade(socket, { upgrade: 'kubeling' });
    if (!this.#replacements.values().some((replacement) => replacement.settleDial(id, socket))) socket.destroy();
  }

  async #readMessages(replacement: Replacement, channel: Duplex): Promise<void> {
    const { changes } = this.#simulator.pods;
    // The runner restarts the process for the pod's successor, which must not appear ready before that.
    const forgetStateOnDeletion = (pod: Pod | undefined) => {
      if (!pod || pod.metadata.deletionTimestamp) replacement.state = undefined;
    };
    let podKey = '';
    using cleanup = new DisposableStack();
    cleanup.defer(() => changes.off(podKey, forgetStateOnDeletion));
    for await (const line of createInterface({ input: channel })) {
      const message: RunnerMessage = JSON.parse(line);
      if (message.type === 'output') replacement.appendOutput(message.text);
      else if (message.type === 'dial-failed') replacement.settleDial(message.id, new Error(message.message));
      else if (message.type === 'start' || replacement.state) {
        if (message.type === 'start') {
          changes.off(podKey, forgetStateOnDeletion);
          podKey = `${replacement.target.namespace}/${message.state.podName}`;
          changes.on(podKey, forgetStateOnDeletion);
          replacement.beginRun();
          this.#closeTunnels(replacement);
        }
        if (message.state.exitCode !== undefined) replacement.endLog();
        replacement.state = message.state;
        this.#enqueuePods(replacement);
      }
    }
  }

  #findByTarget(namespace?: string, deployment?: string, container?: string): Replacement | undefined {
    return this.#replacements
      .values()
      .find(
        ({ target }) =>
          target.namespace === namespace &&
          target.deployment === deployment &&
          (container === undefined || target.container === container),
      );
  }

  #closeTunnels({ target }: Replacement): void {
    this.#simulator.gateway.closePodTunnels(createPodKeyMatcher(target));
  }

  #enqueuePods({ target }: Replacement): void {
    this.#simulator.pods.enqueueMatchingPods(createPodKeyMatcher(target));
  }
}

/** A generated name keeps at most 58 characters of its prefix. */
const createPodKeyMatcher =
  ({ namespace, deployment }: ReplacementTarget) =>
  (key: string): boolean =>
    key.startsWith(`${namespace}/${`${deployment}-`.slice(0, 58)}`);
