import type { ComponentSpec } from './component.ts';
import type { Address, PlacementResolver } from './placement.ts';

/** Runs the components of one cluster. The caller handles ordering, readiness, rollback and most messages. */
export interface Runtime {
  /** The external service that it depends on. `checkAccess` describes it, or throws an error that states the fix. */
  readonly backend?: { name: string; checkAccess(signal: AbortSignal): Promise<string> };
  /** A started component may stay pending for a long time, as a pod does. */
  readonly mayQueue?: boolean;
  /** The newest patch of a minor Kubernetes version, such as `1.30`, that this runtime can get. */
  findLatestPatch(minor: string, options: OperationOptions): Promise<string>;
  /** Fetches each component's program if it is missing, and returns the resolved artifacts by component name. */
  resolveArtifacts(specs: ComponentSpec[], options: OperationOptions): Promise<Record<string, Artifact>>;
  /**
   * Assigns the components' paths and addresses, and creates their shared resources. Earlier assignments are kept,
   * except for the automatic ports of the components in `reassignPorts`, which another program has bound.
   */
  placeComponents(
    specs: ComponentSpec[],
    options: OperationOptions & { reassignPorts?: string[] },
  ): Promise<PlacementResolver>;
  /** Receives the specs that are about to be started, so that the runtime can prepare them. */
  prepare?(specs: ComponentSpec[]): void;
  /**
   * Starts a component that any process has resolved and placed, replacing a running instance. It does not wait for
   * readiness. It rejects with `PortInUseError` if the runtime cannot publish a port.
   */
  start(spec: ComponentSpec, files: Record<string, Buffer>, signal: AbortSignal): Promise<void>;
  /** Stops a component in bounded time and keeps its data. `graceMs` is the grace period before it is killed. */
  stop(component: string, graceMs: number): Promise<void>;
  /** Lists the running components. It must be cheap: `get clusters` calls it for every cluster. */
  listRunning(): Promise<Record<string, { pid?: number }>>;
  /** Streams combined stdout and stderr, also of a component that has exited. */
  streamLogs(component: string, options: LogStreamOptions): AsyncIterable<Buffer>;
  /**
   * Resolves when the component has exited or cannot start. Rejects with `PortInUseError` if one of its ports is the
   * cause, and when the signal aborts.
   */
  waitForExit(component: string, signal: AbortSignal): Promise<ComponentExit>;
  /** Removes one component with its data, or all resources of the cluster. Idempotent, also after a crash. */
  remove(component?: string): Promise<void>;
  /** Returns the address at which this machine reaches a component's port. */
  getAddress(component: string, port: string): Promise<Address>;
  /** Exposes a local loopback port to the components until this process exits. */
  exposePort(port: number): Promise<Address & { close(): void }>;
  /** Absent if the runtime cannot run real nodes. */
  openNodeHost?(): Promise<NodeHost>;
  /** Closes this process's connections. The cluster keeps running. */
  close(): void;
}

/** What real nodes need from a runtime, besides running their specs. */
export interface NodeHost {
  /** Describes the machine, or throws an error that names what it lacks. `probes` allows a trial container. */
  checkRequirements(nodes: ComponentSpec[], options: { signal: AbortSignal; probes: boolean }): Promise<string>;
  /** Returns the address of a running component on the cluster's network. */
  getIp(component: string): Promise<string | undefined>;
  /** Runs a command of the node's program. */
  runCommand(
    node: string,
    args: string[],
    options: { env?: Record<string, string>; signal: AbortSignal },
  ): Promise<CommandResult>;
  /** Gives another component, if it runs, the node program's routes. Each is `CIDR=ADDRESS`. */
  setRoutes(component: string, node: ComponentSpec, routes: string[], signal: AbortSignal): Promise<CommandResult>;
  /** Returns the ID of one of the user's images. */
  findImageId(reference: string): Promise<string | undefined>;
  /** Writes one of the user's images as an archive. */
  saveImage(reference: string, file: string, signal: AbortSignal): Promise<void>;
}

/** In a cluster's directory. Every real node imports the image archives in it. */
export const IMAGES_DIRECTORY = 'images';

export interface CommandResult {
  exitCode: number | undefined;
  output: string;
}

export interface LogStreamOptions {
  follow?: boolean;
  /** The number of lines to return from the end. */
  tail?: number;
  /** Lines from before this time, in milliseconds since 1970, may be omitted. */
  sinceTime?: number;
  signal?: AbortSignal;
}

/** How a component exited. Every field is absent if the runtime only knows that it no longer runs. */
export interface ComponentExit {
  exitCode?: number;
  signal?: string;
  /** For messages, when the exit code is not the cause: it follows the component's name, as `was stopped` does. */
  reason?: string;
  /** The runtime's own explanation, shown in place of the component's log. */
  detail?: string;
}

export interface OperationOptions {
  signal: AbortSignal;
  /** Return a best-effort result without downloading, writing or creating anything. */
  dryRun?: boolean;
  /** Reports the progress of a slow step. A later line with the same topic replaces it. */
  onProgress?: (topic: string, text: string) => void;
}

export interface Artifact {
  /** The binary's path or the image's reference. */
  location: string;
  /** The version that it reports, without a leading v, if it reports one. */
  version?: string;
  /** A content identifier, which changes even if the location does not. */
  digest?: string;
}

/** The arguments of a runtime. It stores its state in `directory`, which is deleted after `remove`. */
export interface RuntimeContext {
  name: string;
  /** Unique to this cluster, unlike its name, which can be reused: 12 lowercase hex digits. */
  id: string;
  directory: string;
  ephemeral: boolean;
  source?: 'local' | 'cache' | 'conda' | 'official';
  host?: HostCluster;
}

/** The cluster on which the kubernetes runtime runs. */
export interface HostCluster {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  access?: 'port-forward' | 'node-port' | 'load-balancer';
  /** Where a node port is reached, if not at a node's own address. */
  address?: string;
  storageClass?: string;
  storageSize?: string;
  imagePullSecrets?: string[];
}
