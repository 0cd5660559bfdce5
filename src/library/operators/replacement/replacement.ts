import { type ApiClient, hasStatus, ignoreStatus } from '../../../kube/api.ts';
import { listAndWatch } from '../../../kube/list-watch.ts';
import type { KubeObject } from '../../../kube/objects.ts';
import { logIgnoredError, traceStep } from '../../../support/debug.ts';
import { OperatorExitError, WaitTimeoutError } from '../../../support/error-classes.ts';
import { appendErrorMessage, getErrorMessage, indentLines, UsageError } from '../../../support/errors.ts';
import { hasRealGroup } from '../../../support/real-nodes.ts';
import type { ReplacementTarget } from '../../../support/replacement.ts';
import { createAbortController, runWithTimeout, sleepUnlessAborted, waitUntil } from '../../../support/wait.ts';
import type { Session } from '../../session.ts';
import type { OutputWaitOptions, ProcessHandle } from '../operator-process.ts';
import { type ContainerRun, type RunOptions, startContainerRun } from './container-run.ts';
import {
  canStartContainer,
  describeBlockedPods,
  findContainerStatus,
  listCurrentPods,
  resolveTarget,
  type TargetOptions,
} from './deployment-pods.ts';
import { assertNamespacesAllowed } from './mount-namespace.ts';
import { MissingSourceError } from './pod-sources.ts';
import { SimulatorChannel } from './simulator-channel.ts';

const DEFAULT_TIMEOUT_MS = 30_000;
const POLL_INTERVAL_MS = 20;
const RETRY_INTERVAL_MS = 100;

export type ReplacementOptions = RunOptions & TargetOptions & { timeout?: number; signal?: AbortSignal };

/** A local process in place of a Deployment's container. Like a container, it is started again for each new pod. */
export class Replacement implements ProcessHandle {
  readonly #session: Session;
  readonly #api: ApiClient;
  readonly #target: ReplacementTarget;
  readonly #options: ReplacementOptions;
  readonly #channel: SimulatorChannel;
  readonly #controller = createAbortController();
  #run!: ContainerRun;
  /** Pending from the end of one pod's run until the next has started. */
  #restart: Promise<void> | undefined;
  #supervision: Promise<void> | undefined;
  /** Why the process could not be started for a new pod. */
  #restartError: string | undefined;

  static async start(session: Session, options: ReplacementOptions): Promise<Replacement> {
    const { controlPlane } = session;
    if (!controlPlane.hasComponent('simulator'))
      throw new UsageError(`The cluster ${controlPlane.name} has no simulator, so it has no pods to replace.`);
    const api = await controlPlane.getApiClient();
    const [target] = await Promise.all([
      resolveTarget(api, options, hasRealGroup(controlPlane.settings.nodes)),
      assertNamespacesAllowed(),
    ]);
    const replacement = new Replacement(session, api, target, options);
    await traceStep(`Replacing deployment/${target.deployment}`, () => replacement.#startFirstRun());
    return replacement;
  }

  private constructor(session: Session, api: ApiClient, target: ReplacementTarget, options: ReplacementOptions) {
    this.#session = session;
    this.#api = api;
    this.#target = target;
    this.#options = options;
    this.#channel = new SimulatorChannel(session.controlPlane, target);
  }

  get pid(): number {
    return this.#run.process.pid;
  }

  get exitCode(): number | undefined {
    return this.#restart ? undefined : this.#run.process.exitCode;
  }

  /** Why kubeling stopped the process, or could not start it again. */
  get failure(): string | undefined {
    return this.#restartError ?? this.#run.process.killReason;
  }

  getOutput(): string {
    return this.#run.process.getOutput();
  }

  async waitForOutput(pattern: string | RegExp, options?: OutputWaitOptions): Promise<void> {
    const run = this.#run;
    try {
      await run.process.waitForOutput(pattern, options);
    } catch (error) {
      if (error instanceof WaitTimeoutError || !(await this.#hasSuccessor(run))) throw error;
      await this.waitForOutput(pattern, { timeout: options?.timeout });
    }
  }

  async waitForExit(): Promise<number> {
    const run = this.#run;
    const exitCode = await run.process.waitForExit();
    return (await this.#hasSuccessor(run)) ? this.waitForExit() : exitCode;
  }

  /** Waits until the pod's status shows the process as ready. Its Services reach it from then on. */
  async waitUntilReady(): Promise<void> {
    const { namespace, deployment, container } = this.#target;
    const isReady = async () => {
      if (this.exitCode !== undefined) {
        const exitCode = await this.stop();
        const message = `The program ended before deployment/${deployment} was ready. ${this}`;
        throw new OperatorExitError(message, { command: this.#options.command, exitCode });
      }
      if (this.#restart || !this.#channel.state?.isReady) return false;
      const { pod, containerID } = this.#run;
      const stored = await this.#api
        .get(`/api/v1/namespaces/${namespace}/pods/${pod.metadata.name}`)
        .catch(ignoreStatus(404));
      const status = stored && findContainerStatus(stored, container);
      return status?.ready && status.containerID === containerID;
    };
    await this.#runWithTimeout('did not become ready', (signal) => waitUntil(isReady, { signal, intervalMs: 5 })).catch(
      (error) => {
        throw error instanceof WaitTimeoutError ? appendErrorMessage(error, String(this)) : error;
      },
    );
  }

  async stop(): Promise<number> {
    this.#controller.abort();
    await this.#supervision;
    await this.#run[Symbol.asyncDispose]();
    await this.#channel[Symbol.asyncDispose]();
    return this.#run.process.waitForExit();
  }

  toString(): string {
    return [this.#run.process, this.#restartError].filter(Boolean).join('\n');
  }

  async #hasSuccessor(run: ContainerRun): Promise<boolean> {
    await this.#restart;
    return this.#run !== run;
  }

  async #startFirstRun(): Promise<void> {
    try {
      await this.#channel.open();
      await this.#runWithTimeout('had no pod that could start', (signal) => this.#startRun(signal, POLL_INTERVAL_MS));
    } catch (error) {
      await this.#channel[Symbol.asyncDispose]();
      throw error;
    }
    this.#supervision = this.#supervise();
  }

  async #runWithTimeout<T>(problem: string, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const { timeout: timeoutMs = DEFAULT_TIMEOUT_MS, signal } = this.#options;
    const timeoutError = new WaitTimeoutError(
      `deployment/${this.#target.deployment} ${problem} after ${timeoutMs} ms.`,
      timeoutMs,
    );
    return runWithTimeout({ timeoutMs, createError: () => timeoutError, signal }, work).catch(async (error) => {
      if (error !== timeoutError) throw error;
      throw appendErrorMessage(error, indentLines(await describeBlockedPods(this.#api, this.#target)));
    });
  }

  /** Waits for a pod that can start, and starts the process as its container. */
  async #startRun(signal: AbortSignal, intervalMs: number): Promise<void> {
    const containerName = this.#target.container;
    const tryStart = async () => {
      const pods = await listCurrentPods(this.#api, this.#target).catch(logIgnoredError('Listing the pods'));
      const pod = pods?.find((each) => canStartContainer(each, containerName));
      if (!pod) return undefined;
      return startContainerRun(this.#session, this.#channel, { pod, containerName }, this.#options).catch((error) => {
        // 404 or 409: the pod was deleted before it had a token.
        if (!(error instanceof MissingSourceError || hasStatus(error, 404, 409))) throw error;
        return logIgnoredError('Starting the container')(error);
      });
    };
    this.#run = await waitUntil(tryStart, { signal, intervalMs });
  }

  /** Restarts the process when its pod is deleted, or a pod of a newer template can start. */
  async #supervise(): Promise<void> {
    const { signal } = this.#controller;
    const { namespace, container } = this.#target;
    let change = Promise.withResolvers<void>();
    const onChange = () => change.resolve();
    signal.addEventListener('abort', onChange);
    // A generated name keeps at most 58 characters of its prefix, and a bookmark has no name.
    const isOwnPod = ({ metadata }: KubeObject) => metadata.name?.startsWith(this.#target.deployment.slice(0, 58));
    void listAndWatch<KubeObject>(
      this.#api,
      `/api/v1/namespaces/${namespace}/pods`,
      {
        onList: onChange,
        onEvent: ({ object }) => isOwnPod(object) && onChange(),
        onError: logIgnoredError('Watching pods'),
      },
      { query: { labelSelector: 'pod-template-hash' }, signal },
    );
    for (await change.promise; !signal.aborted && this.exitCode === undefined; await change.promise) {
      change = Promise.withResolvers();
      const isCurrent = await this.#isPodCurrent(container).catch(logIgnoredError('Checking the pod'));
      if (isCurrent === undefined) void sleepUnlessAborted(RETRY_INTERVAL_MS, signal).then(onChange);
      if (isCurrent !== false || signal.aborted || this.exitCode !== undefined) continue;
      this.#restart = this.#restartRun(signal);
      await this.#restart;
      this.#restart = undefined;
    }
  }

  /** Returns undefined while the Deployment's controller has not processed a change. */
  async #isPodCurrent(container: string): Promise<boolean | undefined> {
    const { namespace, name, uid } = this.#run.pod.metadata;
    const [stored, pods] = await Promise.all([
      this.#api.get(`/api/v1/namespaces/${namespace}/pods/${name}`).catch(ignoreStatus(404)),
      listCurrentPods(this.#api, this.#target),
    ]);
    if (stored?.metadata.uid !== uid || stored?.metadata.deletionTimestamp) return false;
    if (!pods) return undefined;
    return pods.some(({ metadata }) => metadata.uid === uid) || !pods.some((pod) => canStartContainer(pod, container));
  }

  async #restartRun(signal: AbortSignal): Promise<void> {
    try {
      await this.#run[Symbol.asyncDispose]();
      await this.#startRun(signal, RETRY_INTERVAL_MS);
    } catch (error) {
      if (!signal.aborted)
        this.#restartError = `The program could not be started for the new pod: ${getErrorMessage(error)}`;
    }
  }
}
