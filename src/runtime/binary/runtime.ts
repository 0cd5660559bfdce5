import { existsSync, mkdirSync, readdirSync, rmSync, statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join, relative } from 'node:path';
import * as z from 'zod/mini';
import { getProcessIdentity, isProcessAlive, type ProcessIdentity } from '../../process/identity.ts';
import { writeIdentityFile } from '../../process/identity-file.ts';
import type { ComponentSpec } from '../../spec/component.ts';
import type { Address, HealthzShimRoute, PlacementResolver } from '../../spec/placement.ts';
import type {
  Artifact,
  ComponentExit,
  LogStreamOptions,
  OperationOptions,
  Runtime,
  RuntimeContext,
} from '../../spec/runtime.ts';
import { PortInUseError } from '../../support/error-classes.ts';
import { UsageError } from '../../support/errors.ts';
import { isPortInUse, LOOPBACK } from '../../support/ports.ts';
import { mapValues } from '../../support/records.ts';
import { readStoredFile, type StoredFormat, writeStoredFile } from '../../support/stored-file.ts';
import { raceAbort, waitUntil } from '../../support/wait.ts';
import { getComponentDirectory, getFilesDirectory, writeComponentFiles } from '../component-directory.ts';
import { type AddressTable, addressTableSchema, assignAddresses, getBoundAddress, toDialAddress } from '../ports.ts';
import type { LaunchOptions } from './launch.ts';
import { getLogPath, readLog } from './log-file.ts';
import { prepareLogMonitor } from './log-monitor.ts';
import { getIdentityPath, PROCESS_TAG_VARIABLE, readRunningProcess, terminateProcesses } from './processes.ts';
import { removeStaleSockets, supportsUnixSockets } from './sockets.ts';

/** Managed like a component, under a name that no component can have. */
const TRIMMER = '.log-trimmer';

interface State {
  binaries: Record<string, string>;
  addresses: AddressTable;
}

const STATE_FORMAT: StoredFormat<State> = {
  schema: z.object({ binaries: z.record(z.string(), z.string()), addresses: addressTableSchema }),
  migrations: [],
};

/** Runs components as processes of this machine. */
export class BinaryRuntime implements Runtime {
  readonly #context: RuntimeContext;
  /** The components that this process started. The exit status of any other is unknown. */
  readonly #children = new Map<string, { pid?: number; exit: Promise<ComponentExit> }>();
  #resolvedBinaries: State['binaries'] = {};

  constructor(context: RuntimeContext) {
    this.#context = context;
  }

  async findLatestPatch(minor: string, options: OperationOptions): Promise<string> {
    const { findLatestPatch } = await import('../../artifacts/binaries.ts');
    return findLatestPatch(minor, { ...options, source: this.#context.source });
  }

  async resolveArtifacts(specs: ComponentSpec[], options: OperationOptions): Promise<Record<string, Artifact>> {
    for (const spec of specs) assertRunnable(spec);
    const { findBinaries } = await import('../../artifacts/binaries.ts');
    const fetched = specs.filter((spec) => !runsOnThisNode(spec));
    const found = await findBinaries(
      fetched.map(({ program }) => program),
      { ...options, source: this.#context.source },
    );
    const artifacts = Object.fromEntries(
      specs.map((spec) => [spec.name, found[fetched.indexOf(spec)] ?? { location: process.execPath }]),
    );
    this.#resolvedBinaries = mapValues(artifacts, ({ location }) => location);
    return mapValues(artifacts, withDigest);
  }

  async placeComponents(
    specs: ComponentSpec[],
    options: OperationOptions & { reassignPorts?: string[] },
  ): Promise<PlacementResolver> {
    const earlier = this.#readState();
    const addresses = await assignAddresses(specs, earlier.addresses, options);
    const state: State = { binaries: { ...earlier.binaries, ...this.#resolvedBinaries }, addresses };
    if (!options.dryRun) writeStoredFile(this.#stateFile, STATE_FORMAT, state, { durable: !this.#context.ephemeral });
    const machine = { cores: availableParallelism() };
    const hasSockets = supportsUnixSockets(this.#context.directory);
    return (component) => ({
      getFilePath: (name) => join(getFilesDirectory(this.#context, component), name),
      getDataDirectory: () => this.#getDataDirectory(component),
      listen: (port) => getBoundAddress(addresses, component, port),
      getPeerAddress: (other, port) => toDialAddress(getBoundAddress(addresses, other, port)),
      getHealthzShimRoute: (other, port) => getHealthzShimRoute(getBoundAddress(addresses, other, port)),
      getSocketPath: (owner, name) => {
        const spec = specs.find((each) => each.name === component);
        if (!hasSockets || !spec) return undefined;
        return relative(this.#getWorkingDirectory(spec), join(this.#getDataDirectory(owner), name));
      },
      machine,
      getHostnames: () => [
        'localhost',
        LOOPBACK,
        ...Object.values(addresses[component] ?? {}).map((each) => toDialAddress(each).host),
      ],
    });
  }

  async start(spec: ComponentSpec, files: Record<string, Buffer>, signal: AbortSignal): Promise<void> {
    const { name, args, env } = spec;
    const { launchProcess } = await import('./launch.ts');
    if (existsSync(getLogPath(this.#getDirectory(name)))) await this.#terminate(name, 0);
    signal.throwIfAborted();
    writeComponentFiles(this.#context, name, files);
    if (spec.storesData) {
      mkdirSync(this.#getDataDirectory(name), { recursive: true, mode: 0o700 });
      removeStaleSockets(this.#getDataDirectory(name));
    }
    const run = (component: string, launchOptions: Omit<LaunchOptions, 'log'>) => {
      mkdirSync(this.#getDirectory(component), { recursive: true, mode: 0o700 });
      const started = launchProcess({
        ...launchOptions,
        env: { ...launchOptions.env, [PROCESS_TAG_VARIABLE]: this.#getTag(component) },
        log: getLogPath(this.#getDirectory(component)),
      });
      this.#children.set(component, started);
      const identity = started.pid && getProcessIdentity(started.pid);
      if (identity) writeIdentityFile(getIdentityPath(this.#getDirectory(component)), identity);
    };
    const file = runsOnThisNode(spec) ? process.execPath : (this.#readState().binaries[name] ?? spec.program.name);
    run(name, {
      file,
      args,
      env,
      cwd: this.#getWorkingDirectory(spec),
    });
    if (!this.#findProcess(TRIMMER)) run(TRIMMER, prepareLogMonitor(this.#getDirectory(TRIMMER)));
  }

  async stop(component: string, graceMs: number): Promise<void> {
    await this.#terminate(component, graceMs);
    if (Object.keys(await this.listRunning()).length === 0) await this.#terminate(TRIMMER, 0);
  }

  async listRunning(): Promise<Record<string, { pid?: number }>> {
    const components = this.#listStartedComponents().filter((name) => name !== TRIMMER);
    return Object.fromEntries(
      components.flatMap((name) => {
        const running = this.#findProcess(name);
        return running ? [[name, { pid: running.pid }]] : [];
      }),
    );
  }

  streamLogs(component: string, options: LogStreamOptions): AsyncIterable<Buffer> {
    return readLog(getLogPath(this.#getDirectory(component)), options);
  }

  async waitForExit(component: string, signal: AbortSignal): Promise<ComponentExit> {
    const running = this.#findProcess(component);
    const child = this.#children.get(component);
    if (!child || (running && running.pid !== child.pid)) {
      await waitUntil(() => !running || !isProcessAlive(running), { signal, intervalMs: 25 });
      return {};
    }
    const exit = await raceAbort(child.exit, signal);
    if (exit.exitCode) await this.#assertPortsFree(component);
    return exit;
  }

  /** The component has exited, so whatever listens on its ports is another program. */
  async #assertPortsFree(component: string): Promise<void> {
    for (const address of Object.values(this.#readState().addresses[component] ?? {})) {
      if (await isPortInUse(address.port, address.host)) throw new PortInUseError(component, address);
    }
  }

  async remove(component?: string): Promise<void> {
    if (component) {
      await this.stop(component, 0);
      rmSync(this.#getDirectory(component), { recursive: true, force: true });
    } else {
      await terminateProcesses(
        this.#listStartedComponents().flatMap((name) => this.#findProcess(name) ?? []),
        this.#getTag(''),
        0,
      );
    }
  }

  async getAddress(component: string, port: string): Promise<Address> {
    return toDialAddress(getBoundAddress(this.#readState().addresses, component, port));
  }

  async exposePort(port: number): Promise<Address & { close(): void }> {
    return { host: LOOPBACK, port, close: () => {} };
  }

  close(): void {}

  get #stateFile(): string {
    return join(this.#context.directory, 'binary.json');
  }

  #readState(): State {
    return readStoredFile(this.#stateFile, STATE_FORMAT) ?? { binaries: {}, addresses: {} };
  }

  #getDirectory(component: string): string {
    return getComponentDirectory(this.#context, component);
  }

  #getDataDirectory(component: string): string {
    return join(this.#getDirectory(component), 'data');
  }

  #getWorkingDirectory({ name, workingDirectory, storesData }: ComponentSpec): string {
    return workingDirectory ?? (storesData ? this.#getDataDirectory(name) : getFilesDirectory(this.#context, name));
  }

  #getTag(component: string): string {
    return `${this.#context.id}/${component}`;
  }

  #listStartedComponents(): string[] {
    const directory = dirname(this.#getDirectory(TRIMMER));
    return existsSync(directory) ? readdirSync(directory) : [];
  }

  #findProcess(component: string): ProcessIdentity | undefined {
    return readRunningProcess(this.#getDirectory(component));
  }

  #terminate(component: string, graceMs: number): Promise<void> {
    return terminateProcesses([this.#findProcess(component) ?? []].flat(), this.#getTag(component), graceMs);
  }
}

/** Go dials `::` as the IPv6 loopback address, and falls back to the IPv4 one. */
function getHealthzShimRoute({ host, port }: Address): HealthzShimRoute | undefined {
  return host === LOOPBACK ? { dial: { host: '::', port }, listen: { host: '::1', port } } : undefined;
}

function withDigest(artifact: Artifact): Artifact {
  const file = statSync(artifact.location, { throwIfNoEntry: false });
  return { ...artifact, digest: file && `${file.size}-${file.mtimeMs}` };
}

const runsOnThisNode = ({ program }: ComponentSpec) => program.name === 'node' && !program.binary;

function assertRunnable({ name, program, mounts = [], workload }: ComponentSpec): void {
  const createError = (problem: string, advice: string) =>
    new UsageError(`The binary runtime cannot run ${name}: ${problem}.\n${advice}`);
  if (!program.binary && !program.version && program.name !== 'node') {
    throw createError('it has only an image', `Set components.${name}.binary, or use --runtime docker.`);
  }
  if ((workload?.replicas ?? 1) > 1) {
    throw createError('it has several replicas', `Remove components.${name}.replicas, or use --runtime kubernetes.`);
  }
  const moved = mounts.find(({ hostPath, mountPath }) => hostPath !== mountPath);
  if (moved)
    throw createError(
      `a process cannot see ${moved.hostPath} at ${moved.mountPath}`,
      'Use the path itself, or --runtime docker.',
    );
}
