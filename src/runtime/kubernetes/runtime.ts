import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import type { ComponentSpec } from '../../spec/component.ts';
import type { Address, PlacementResolver } from '../../spec/placement.ts';
import type {
  Artifact,
  ComponentExit,
  LogStreamOptions,
  OperationOptions,
  Runtime,
  RuntimeContext,
} from '../../spec/runtime.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { KubelingError, UsageError } from '../../support/errors.ts';
import { LOOPBACK } from '../../support/ports.ts';
import { settlePromises } from '../../support/wait.ts';
import { toDialAddress } from '../ports.ts';
import { createHostConnection, type HostConnection, reconnectToHost } from './connection.ts';
import { waitForComponentExit } from './exit.ts';
import { isForwarderMissing, restartDeadForwarder, startForwarder, stopForwarder } from './forwarding.ts';
import { HostClient } from './host.ts';
import { createMissingHostError, loadHostLogin } from './login.ts';
import { ComponentLogs, getSavedLogPath } from './logs.ts';
import { findWorkload } from './pending-reason.ts';
import { checkPermissions } from './permissions.ts';
import { createPodPlacement, getPlacedPort, placePorts, placeServices } from './placement.ts';
import { getComponentName, getRestartCount, isRunning } from './pods.ts';
import { removeObjects, scaleToZero } from './removal.ts';
import { applyRoot, deleteExpiredClusters, RENEWAL_MS, renewRoot, requireRoot } from './root.ts';
import { type HostState, readState, writeState } from './state.ts';
import { tunnelConnection } from './tunnel.ts';
import { buildWorkloadObjects, requireImage } from './workload.ts';

/** Runs components as workloads of a cluster that the user already has. */
export class KubernetesRuntime implements Runtime {
  readonly mayQueue = true;
  readonly #context: RuntimeContext;
  readonly #tunnels = new Map<string, Promise<Server>>();
  readonly #clients = new Set<Socket>();
  readonly #renewal: NodeJS.Timeout | undefined;
  #connection: Promise<HostConnection> | undefined;

  readonly backend = {
    name: 'host',
    checkAccess: async (signal: AbortSignal) => {
      const host = new HostClient(await loadHostLogin(this.#context.host), this.#context.id);
      await checkPermissions(host, signal).finally(() => host.api.close());
      return `The context ${host.login.choice.context} may work in the namespace ${host.login.choice.namespace}.`;
    },
  };

  constructor(context: RuntimeContext) {
    this.#context = context;
    // After a failed renewal, the next one follows long before the cluster expires.
    const renew = async () => renewRoot((await this.#connect()).host);
    if (context.ephemeral)
      this.#renewal = setInterval(() => renew().catch(logIgnoredError('Renewing the cluster')), RENEWAL_MS).unref();
  }

  async findLatestPatch(minor: string, options: OperationOptions): Promise<string> {
    const { findLatestPatch } = await import('../../artifacts/binaries.ts');
    return findLatestPatch(minor, { ...options, source: 'official' });
  }

  /** The host pulls the images when it starts the pods, so the versions can only be derived from the tags. */
  async resolveArtifacts(specs: ComponentSpec[]): Promise<Record<string, Artifact>> {
    if (!this.#context.host?.kubeconfig) throw createMissingHostError();
    const toArtifact = (location: string) => ({ location, version: /:v?(\d+\.\d+\.\d+)[^/]*$/.exec(location)?.[1] });
    return Object.fromEntries(specs.map((spec) => [spec.name, toArtifact(requireImage(spec))]));
  }

  async placeComponents(
    specs: ComponentSpec[],
    options: OperationOptions & { reassignPorts?: string[] },
  ): Promise<PlacementResolver> {
    const { id, directory, host: settings } = this.#context;
    const earlier = readState(directory);
    const components = await placePorts(specs, earlier?.components ?? {}, { ...options, settings });
    if (options.dryRun) return createPodPlacement(id, components, specs);

    const root = earlier
      ? await requireRoot((await this.#connect()).host)
      : await this.#initializeOnHost(options.signal);
    const { host } = await this.#connect();
    // All are awaited even if one fails, so that no create is in flight when a rollback lists the objects.
    await settlePromises(
      specs.map((spec) =>
        placeServices(host, root, spec, components[spec.name] ?? { ports: {} }, { ...options, settings }),
      ),
    );
    writeState(directory, { ...this.#requireState(), components });
    await Promise.all(specs.map(({ name }) => restartDeadForwarder(directory, name)));
    return createPodPlacement(id, components, specs);
  }

  async start(spec: ComponentSpec, files: Record<string, Buffer>, signal: AbortSignal): Promise<void> {
    const { directory } = this.#context;
    const placed = this.#requireState().components[spec.name];
    const { host } = await this.#connect();
    const root = await requireRoot(host, signal);
    const { supports, workload } = buildWorkloadObjects(this.#context, root, spec, files);
    // An old pod must not pass the new one's probe, and only a new pod is guaranteed to read a changed Secret.
    await this.stop(spec.name, 3000);
    await settlePromises([
      isForwarderMissing(directory, spec.name, placed) && startForwarder(directory, spec.name),
      settlePromises(supports.map((draft) => host.apply(root, draft, signal))).then(() =>
        host.apply(root, workload, signal),
      ),
    ]);
  }

  async stop(component: string, graceMs: number): Promise<void> {
    const { directory } = this.#context;
    if (!readState(directory)) return;
    const connection = await this.#connect();
    const workload = await findWorkload(connection.host, component);
    if (workload) {
      // A failure to read the log must not prevent the stop.
      await new ComponentLogs(connection, directory, component)
        .save()
        .catch(logIgnoredError(`Saving the log of ${component}`));
      await scaleToZero(connection, component, workload, graceMs);
    }
    await stopForwarder(directory, component);
  }

  /**
   * A component whose port-forward has died does not count as running. In an ephemeral cluster, neither does one that
   * the host has restarted: its exit must fail the test, as on the other runtimes.
   */
  async listRunning(): Promise<Record<string, { pid?: number }>> {
    const { directory, ephemeral } = this.#context;
    const state = readState(directory);
    if (!state) return {};
    const pods = await (await this.#connect()).pods.list();
    const restarted = new Set(ephemeral ? pods.filter(getRestartCount).map(getComponentName) : []);
    const running = new Set(pods.filter(isRunning).map(getComponentName)).difference(restarted);
    const usable = [...running].filter((name) => !isForwarderMissing(directory, name, state.components[name]));
    return Object.fromEntries(usable.map((name) => [name, {}]));
  }

  async *streamLogs(component: string, { follow, tail, sinceTime, signal }: LogStreamOptions): AsyncIterable<Buffer> {
    if (!readState(this.#context.directory)) return;
    const logs = new ComponentLogs(await this.#connect(), this.#context.directory, component);
    if (follow) yield* logs.follow(tail, signal);
    else yield Buffer.from(await logs.read(tail, sinceTime));
  }

  async waitForExit(component: string, signal: AbortSignal): Promise<ComponentExit> {
    return waitForComponentExit(await this.#connect(), component, signal, {
      includeEarlierRestarts: this.#context.ephemeral,
    });
  }

  async remove(component?: string): Promise<void> {
    const { directory } = this.#context;
    const state = readState(directory);
    if (!state) return;
    for (const name of component ? [component] : Object.keys(state.components)) await stopForwarder(directory, name);
    await removeObjects(await this.#connect(), component);
    if (!component) return;
    delete state.components[component];
    writeState(directory, state);
    rmSync(getSavedLogPath(directory, component), { force: true });
  }

  async getAddress(component: string, port: string): Promise<Address> {
    const { number, forwarded, published } = getPlacedPort(this.#requireState().components, component, port);
    if (published) return published;
    if (forwarded) return toDialAddress(forwarded);
    const connection = await this.#connect();
    const key = `${component}:${number}`;
    const server = this.#tunnels.get(key) ?? this.#listen(connection, component, number);
    this.#tunnels.set(key, server);
    return { host: LOOPBACK, port: ((await server).address() as AddressInfo).port };
  }

  async exposePort(): Promise<never> {
    throw new UsageError(
      "The kubernetes runtime cannot call a server on this machine, such as a webhook in the test's process: the " +
        'apiserver runs in a pod of the host, which has no way back here.\nUse the binary or docker runtime, or run the server as a component of the cluster.',
    );
  }

  close(): void {
    clearInterval(this.#renewal);
    for (const server of this.#tunnels.values())
      server.then((listening) => listening.close()).catch(logIgnoredError('Closing a tunnel'));
    for (const client of this.#clients) client.destroy();
    this.#tunnels.clear();
    this.#connection?.then(({ host }) => host.api.close()).catch(logIgnoredError('Closing the connection to the host'));
  }

  /** Checks RBAC on the host cluster, and writes the state file before any object is created there. */
  async #initializeOnHost(signal: AbortSignal) {
    const { id, directory, host: settings } = this.#context;
    const host = new HostClient(await loadHostLogin(settings), id);
    await checkPermissions(host, signal);
    this.#connection = Promise.resolve(createHostConnection(host));
    writeState(directory, { id, host: host.login.choice, components: {} });
    await deleteExpiredClusters(host, signal);
    return applyRoot(host, this.#context);
  }

  #requireState(): HostState {
    const state = readState(this.#context.directory);
    if (state) return state;
    throw new KubelingError(`The cluster ${this.#context.name} never reached its host. Delete it and create it again.`);
  }

  #connect(): Promise<HostConnection> {
    this.#connection ??= reconnectToHost(this.#requireState()).catch((error) => {
      this.#connection = undefined;
      throw error;
    });
    return this.#connection;
  }

  async #listen(connection: HostConnection, component: string, port: number): Promise<Server> {
    const server = createServer({ noDelay: true }, (client) => {
      this.#clients.add(client.unref());
      client.on('close', () => this.#clients.delete(client));
      tunnelConnection(client, connection, component, port);
    });
    await once(server.listen(0, LOOPBACK), 'listening');
    return server.unref();
  }
}
