import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { ComponentSpec } from '../../spec/component.ts';
import type { Address, PlacementResolver } from '../../spec/placement.ts';
import {
  type Artifact,
  type ComponentExit,
  IMAGES_DIRECTORY,
  type LogStreamOptions,
  type NodeHost,
  type OperationOptions,
  type Runtime,
  type RuntimeContext,
} from '../../spec/runtime.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { KubelingError } from '../../support/errors.ts';
import { runWithTimeout, waitUntil } from '../../support/wait.ts';
import { getComponentDirectory, getFilesDirectory, writeComponentFiles } from '../component-directory.ts';
import { assignAddresses, getBoundAddress, toDialAddress } from '../ports.ts';
import { type EngineCapabilities, fetchCapabilities } from './capabilities.ts';
import {
  assertRunnable,
  buildContainerConfig,
  createMountPointFiles,
  getDataMount,
  getImage,
} from './container-config.ts';
import { createMountSource, ensureContainer, startContainer, stopContainer } from './containers.ts';
import { describeEndpoint, findEndpoint } from './endpoint.ts';
import { Engine, EngineUnavailableError, ignoreEngineStatus } from './engine.ts';
import { getOwnerFilter, getResourceLabels, getResourceName, LABELS } from './names.ts';
import { ensureNetwork, exposePort } from './network.ts';
import { readLogs, waitForContainerExit } from './output.ts';
import { createContainerPlacement } from './placement.ts';
import { removeOwnedResources } from './removal.ts';
import { type DockerState, getDockerStatePath, readDockerState, writeDockerState } from './state.ts';

const STATUS_TIMEOUT_MS = 15_000;

/** Runs components as containers on a Docker or Podman engine of this machine. */
export class DockerRuntime implements Runtime {
  readonly #context: RuntimeContext;
  /** Containers that were created before their start, by component. */
  readonly #prepared = new Map<string, { spec: ComponentSpec; creation: Promise<void> }>();
  #connection?: Engine;
  #capabilities?: EngineCapabilities;

  readonly backend = {
    name: 'engine',
    checkAccess: async (signal: AbortSignal) => {
      await fetchCapabilities(this.#engine, signal);
      return describeEndpoint(this.#engine.endpoint);
    },
  };

  constructor(context: RuntimeContext) {
    this.#context = context;
  }

  async findLatestPatch(minor: string, options: OperationOptions): Promise<string> {
    return (await import('./images.ts')).findLatestImagePatch(this.#engine, minor, options);
  }

  async resolveArtifacts(specs: ComponentSpec[], options: OperationOptions): Promise<Record<string, Artifact>> {
    for (const spec of specs) assertRunnable(spec);
    if (options.dryRun) {
      return Object.fromEntries(
        specs.map((spec) => [spec.name, { location: getImage(spec), version: spec.program.version }]),
      );
    }
    const [state, { resolveImages }] = await Promise.all([
      this.#currentState(options.signal),
      import('./resolve-images.ts'),
    ]);
    const nodes = specs.filter(({ node }) => node);
    // Before the download of the node image, which is large.
    if (nodes.length) await (await this.openNodeHost()).checkRequirements(nodes, { ...options, probes: false });
    const getLabels = () => {
      // `fetch` has no cluster, and so no directory.
      if (existsSync(this.#context.directory)) this.#writeState(state);
      return getResourceLabels(this.#context);
    };
    return resolveImages(this.#engine, specs, { ...options, getLabels });
  }

  async placeComponents(
    specs: ComponentSpec[],
    options: OperationOptions & { reassignPorts?: string[] },
  ): Promise<PlacementResolver> {
    const published = await assignAddresses(specs, this.#readState()?.published ?? {}, options);
    if (!options.dryRun) {
      this.#writeState({ ...(await this.#currentState(options.signal)), published });
      await ensureNetwork(this.#engine, this.#context);
    }
    return createContainerPlacement(specs, published);
  }

  prepare(specs: ComponentSpec[]): void {
    // Sequential, so that the containers that start first do not compete for the engine with later ones.
    let queue: Promise<unknown> = this.#waitForPrepared();
    for (const spec of specs) {
      const creation = queue.then(() => this.#createContainer(spec));
      this.#prepared.set(spec.name, { spec, creation });
      // `start` reports the failure.
      queue = creation.catch(logIgnoredError(`Preparing the container of ${spec.name}`));
    }
  }

  start(spec: ComponentSpec, files: Record<string, Buffer>, signal: AbortSignal): Promise<void> {
    return this.#startContainer(spec, files, signal).catch(async (error) => {
      if (!spec.node) throw error;
      (await import('./node-requirements.ts')).explainPrivilegedRefusal(error);
    });
  }

  async #startContainer(spec: ComponentSpec, files: Record<string, Buffer>, signal: AbortSignal): Promise<void> {
    const prepared = this.#prepared.get(spec.name);
    this.#prepared.delete(spec.name);
    // These calls ignore the signal: the engine would complete them anyway, possibly after a rollback.
    const wasCreated = await prepared?.creation.then(
      () => prepared.spec === spec,
      () => false,
    );
    if (!wasCreated) {
      // The image may have been pruned while the cluster was stopped.
      await this.#createContainer(spec).catch(async (error) => {
        ignoreEngineStatus(404)(error);
        await (await import('./images.ts')).ensureImage(this.#engine, getImage(spec), { signal });
        await this.#createContainer(spec);
      });
    }
    signal.throwIfAborted();
    writeComponentFiles(this.#context, spec.name, { ...createMountPointFiles(spec), ...files });
    await startContainer(this.#engine, this.#getContainerName(spec.name), spec.name);
  }

  async stop(component: string, graceMs: number): Promise<void> {
    if (!this.#readState()) return;
    const name = this.#getContainerName(component);
    await stopContainer(this.#engine, name, graceMs);
    // The engine's list lags behind a stop, so a start would skip the component as running.
    const createError = () => new KubelingError(`The engine lists ${name} as running after its stop. Try again.`);
    await runWithTimeout({ timeoutMs: STATUS_TIMEOUT_MS, createError }, (signal) =>
      waitUntil(async () => !Object.hasOwn(await this.listRunning(), component), { signal }),
    );
  }

  async listRunning(): Promise<Record<string, { pid?: number }>> {
    if (!this.#readState()) return {};
    const engine = this.#engine;
    const filters = { ...getOwnerFilter(this.#context), status: ['running'] };
    const createError = () =>
      new KubelingError(
        `The Docker engine at ${describeEndpoint(engine.endpoint)} does not answer. Resume or restart it.`,
      );
    const running = await runWithTimeout({ timeoutMs: STATUS_TIMEOUT_MS, createError }, (abortSignal) =>
      engine.call('list its containers', (docker) => docker.listContainers({ filters, abortSignal })),
    ).catch((error) => {
      // Containers do not run while the engine is down.
      if (error instanceof EngineUnavailableError) return [];
      throw error;
    });
    return Object.fromEntries(
      running.flatMap(({ Labels }) => Labels[LABELS.component] ?? []).map((name) => [name, {}]),
    );
  }

  streamLogs(component: string, options: LogStreamOptions): AsyncIterable<Buffer> {
    return readLogs(this.#engine, this.#getContainerName(component), options);
  }

  async waitForExit(component: string, signal: AbortSignal): Promise<ComponentExit> {
    const code = await waitForContainerExit(this.#engine, this.#getContainerName(component), signal);
    return code === undefined ? { reason: 'lost its container' } : { exitCode: code };
  }

  async remove(component?: string): Promise<void> {
    await this.#waitForPrepared();
    this.#prepared.clear();
    if (!this.#readState()) return;
    await removeOwnedResources(this.#engine, this.#context, component).catch((cause) => {
      if (!(cause instanceof EngineUnavailableError)) throw cause;
      const kept = `The cluster is kept until that engine has removed it. If the engine no longer exists, delete ${getDockerStatePath(this.#context.directory)} first.`;
      throw new KubelingError(`${cause.message}\n${kept}`, { cause });
    });
    if (component) rmSync(getComponentDirectory(this.#context, component), { recursive: true, force: true });
  }

  async getAddress(component: string, port: string): Promise<Address> {
    return toDialAddress(getBoundAddress(this.#readState()?.published ?? {}, component, port));
  }

  async exposePort(port: number): Promise<Address & { close(): void }> {
    return exposePort(this.#engine, this.#context, this.#requireState().capabilities, port);
  }

  async openNodeHost(): Promise<NodeHost> {
    return new (await import('./nodes.ts')).DockerNodeHost(this.#engine, this.#context);
  }

  close(): void {
    this.#connection?.close();
  }

  async #createContainer(spec: ComponentSpec): Promise<void> {
    const state = this.#requireState();
    const data = getDataMount(this.#context, spec.name, state.capabilities);
    if (spec.node) createMountSource(join(this.#context.directory, IMAGES_DIRECTORY));
    else if (spec.storesData && data.Type === 'bind') createMountSource(data.Source);
    createMountSource(getFilesDirectory(this.#context, spec.name));
    const networkId = await ensureNetwork(this.#engine, this.#context);
    await ensureContainer(
      this.#engine,
      this.#getContainerName(spec.name),
      buildContainerConfig(this.#context, spec, state),
      networkId,
    );
  }

  #waitForPrepared(): Promise<unknown> {
    return Promise.allSettled([...this.#prepared.values()].map(({ creation }) => creation));
  }

  #getContainerName(component: string): string {
    return getResourceName(this.#context, component);
  }

  /** Uses the engine that the cluster was created on, regardless of the current selection. */
  get #engine(): Engine {
    this.#connection ??= new Engine(this.#readState()?.endpoint ?? findEndpoint());
    return this.#connection;
  }

  #readState(): DockerState | undefined {
    return readDockerState(this.#context.directory);
  }

  #requireState(): DockerState {
    const state = this.#readState();
    if (!state)
      throw new KubelingError(
        `${getDockerStatePath(this.#context.directory)} is missing. Delete the cluster and create it again.`,
      );
    return state;
  }

  async #currentState(signal: AbortSignal): Promise<DockerState> {
    const stored = this.#readState();
    if (stored) return stored;
    this.#capabilities ??= await fetchCapabilities(this.#engine, signal);
    return { endpoint: this.#engine.endpoint, capabilities: this.#capabilities, published: {} };
  }

  #writeState(state: DockerState): void {
    writeDockerState(this.#context.directory, state, { durable: !this.#context.ephemeral });
  }
}
