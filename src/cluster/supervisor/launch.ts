import { setMaxListeners } from 'node:events';
import { applyObjects } from '../../kube/apply.ts';
import type { ComponentSpec, Endpoint } from '../../spec/component.ts';
import type { OperationOptions } from '../../spec/runtime.ts';
import { traceStep } from '../../support/debug.ts';
import { PortInUseError } from '../../support/error-classes.ts';
import { createAbortController } from '../../support/wait.ts';
import type { ControlPlane } from '../control-plane.ts';
import { readComponentFiles } from './component-files.ts';
import { MAX_HEALTHZ_POLL_MS, MIN_HOOK_SLEEP_MS, waitForEarlyStart } from './early-start.ts';
import { createReadinessCheck, waitUntilReady } from './readiness.ts';

export interface LaunchOptions {
  signal?: AbortSignal;
  onProgress?: OperationOptions['onProgress'];
  /** Hooks by component name. Each runs once its component serves, before the dependents continue. */
  after: Record<string, (signal: AbortSignal) => Promise<void>>;
  /** With `serving`, the launch ends up to a second before the apiserver's /readyz passes. Default: `ready`. */
  finalStage?: 'serving' | 'ready';
}

const MAX_RETRY_DELAY_MS = 90;

/** A component passes through these stages in order. */
type Stage = 'launched' | 'serving' | 'ready';

/** Launches stopped components, each as soon as its dependencies allow, and waits until all are ready. */
export const launchComponents = (
  controlPlane: ControlPlane,
  specs: ComponentSpec[],
  options: LaunchOptions,
): Promise<void> => new LaunchOperation(controlPlane, specs, options).run();

class LaunchOperation {
  readonly #controlPlane: ControlPlane;
  /** The components to launch. Any other is running, and is only probed. */
  readonly #names: Set<string>;
  readonly #readyNames = new Set<string>();
  /** The components that are launched before the apiserver is ready, and exit if that takes too long. */
  readonly #pollingNames = new Set<string>();
  readonly #options: LaunchOptions;
  readonly #failure = createAbortController();
  readonly #signal: AbortSignal;
  /** One promise for each stage of each component, shared by all that wait for it. */
  readonly #stages = new Map<string, Promise<void>>();
  readonly #healthzShims = new DisposableStack();
  #fastestLaunchMs = Number.POSITIVE_INFINITY;
  /** The launch cannot end before this time, so frequent probes would only take CPU time from the components. */
  #earliestEndTime = 0;

  constructor(controlPlane: ControlPlane, specs: ComponentSpec[], options: LaunchOptions) {
    this.#controlPlane = controlPlane;
    this.#names = new Set(specs.map(({ name }) => name));
    this.#options = options;
    this.#signal = AbortSignal.any([this.#failure.signal, ...(options.signal ? [options.signal] : [])]);
    setMaxListeners(0, this.#signal);
  }

  async run(): Promise<void> {
    using _shims = this.#healthzShims;
    const abort = (error: unknown) => this.#failure.abort(error);
    const { finalStage = 'ready' } = this.#options;
    await Promise.all([...this.#names].map((name) => this.#waitForStage(name, finalStage).catch(abort)));
    // Every stage settles before a failure is reported, so that nothing starts during the rollback.
    await Promise.allSettled(this.#stages.values());
    // The caller retries with another port, and would neither probe a running component nor run its hook.
    if (this.#signal.reason instanceof PortInUseError) await this.#stopUnreadyComponents();
    this.#signal.throwIfAborted();
  }

  async #stopUnreadyComponents(): Promise<void> {
    const unready = [...this.#names.difference(this.#readyNames)];
    await Promise.all(unready.map((name) => this.#controlPlane.runtime.stop(name, 0)));
  }

  #waitForStage(name: string, stage: Stage): Promise<void> {
    const transitions = { launched: this.#launch, serving: this.#becomeServing, ready: this.#becomeReady };
    return this.#stages.getOrInsertComputed(`${name}/${stage}`, async () =>
      transitions[stage].call(this, this.#controlPlane.getSpec(name)),
    );
  }

  async #launch(spec: ComponentSpec): Promise<void> {
    if (!this.#names.has(spec.name)) return;
    await Promise.all(spec.needs.map((dependency) => this.#waitForDependency(spec, dependency)));
    const controlPlane = this.#controlPlane;
    const signal = this.#signal;
    this.#options.onProgress?.(spec.name, 'starting');
    if (spec.objects?.length) await applyObjects(await controlPlane.getApiClient(), spec.objects, { signal });
    const startComponent = () =>
      traceStep(`Launching ${spec.name}`, () =>
        controlPlane.runtime.start(spec, readComponentFiles(controlPlane, spec), signal),
      );
    const startTime = performance.now();
    await startComponent();
    this.#fastestLaunchMs = Math.min(this.#fastestLaunchMs, performance.now() - startTime);
    if (!this.#pollingNames.has(spec.name)) return;
    await Promise.all(spec.needs.map((dependency) => this.#waitForStage(dependency, 'ready')));
    if (performance.now() - startTime > MAX_HEALTHZ_POLL_MS) await startComponent();
  }

  /** Waits until `dependency` reaches the stage that `spec.startsWhen` requires. */
  async #waitForDependency(spec: ComponentSpec, dependency: string): Promise<void> {
    const { record, runtime } = this.#controlPlane;
    const waitForReady = () => this.#waitForStage(dependency, 'ready');
    const { startsWhen = 'ready' } = spec;
    if (startsWhen === 'running' && record.phase === 'creating' && !runtime.mayQueue) return;
    if (startsWhen === 'ready' || (startsWhen === 'waking' && !this.#names.has(dependency))) return waitForReady();
    await this.#waitForStage(dependency, 'serving');
    if (startsWhen !== 'waking') return;
    const options = { waitForReady, launchMs: this.#fastestLaunchMs };
    const shim = this.#healthzShims.use(await waitForEarlyStart(this.#controlPlane, spec, options));
    if (!shim && !this.#readyNames.has(dependency)) this.#pollingNames.add(spec.name);
  }

  #waitForProbe(spec: ComponentSpec, probe: Endpoint | undefined): Promise<void> {
    const check = createReadinessCheck(this.#controlPlane, spec.name, probe);
    const getRetryDelayMs = () => Math.min(this.#earliestEndTime - performance.now(), MAX_RETRY_DELAY_MS);
    return waitUntilReady(this.#controlPlane, spec, this.#signal, check && { ...check, getRetryDelayMs });
  }

  async #becomeServing(spec: ComponentSpec): Promise<void> {
    const { name, needs, earlyProbe, probe } = spec;
    await Promise.all([
      this.#waitForStage(name, 'launched'),
      ...needs.map((each) => this.#waitForStage(each, 'serving')),
    ]);
    await this.#waitForProbe(spec, earlyProbe ?? probe);
    if (earlyProbe && this.#names.has(name) && this.#options.finalStage !== 'serving')
      this.#earliestEndTime = performance.now() + MIN_HOOK_SLEEP_MS;
    await this.#options.after[name]?.(this.#signal);
  }

  async #becomeReady(spec: ComponentSpec): Promise<void> {
    await this.#waitForStage(spec.name, 'serving');
    await Promise.all([
      spec.earlyProbe && this.#waitForProbe(spec, spec.probe),
      ...spec.needs.map((dependency) => this.#waitForStage(dependency, 'ready')),
    ]);
    this.#readyNames.add(spec.name);
    if (this.#names.has(spec.name)) this.#options.onProgress?.(spec.name, 'ready');
  }
}
