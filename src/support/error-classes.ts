// The errors that callers distinguish by class. Each has the facts of its message as fields.
import { KubelingError } from './errors.ts';

/** A wait, or a step that the cluster's timeout bounds, did not finish in time. */
export class WaitTimeoutError extends KubelingError {
  override name = 'WaitTimeoutError';
  readonly timeoutMs: number;

  constructor(message: string, timeoutMs: number) {
    super(message);
    this.timeoutMs = timeoutMs;
  }
}

/** A component of the control plane exited or could not be started. */
export class ComponentExitError extends KubelingError {
  override name = 'ComponentExitError';
  readonly component: string;
  /** Undefined if a signal ended it, or if the runtime does not know. */
  readonly exitCode: number | undefined;
  readonly signal: string | undefined;

  constructor(message: string, component: string, { exitCode, signal }: { exitCode?: number; signal?: string } = {}) {
    super(message);
    this.component = component;
    this.exitCode = exitCode;
    this.signal = signal;
  }
}

/** Another program listens on a port of a component. */
export class PortInUseError extends KubelingError {
  override name = 'PortInUseError';
  readonly component: string;
  readonly port: number;

  constructor(component: string, { host, port }: { host: string; port: number }) {
    super(`${component} cannot listen on ${host}:${port}: address already in use.`);
    this.component = component;
    this.port = port;
  }
}

export class ClusterNotFoundError extends KubelingError {
  override name = 'ClusterNotFoundError';
  readonly clusterName: string;

  constructor(message: string, clusterName: string) {
    super(message);
    this.clusterName = clusterName;
  }
}

export class ClusterExistsError extends KubelingError {
  override name = 'ClusterExistsError';
  readonly clusterName: string;

  constructor(message: string, clusterName: string) {
    super(message);
    this.clusterName = clusterName;
  }
}

/** The disk that holds a cluster's directory is full. `cause` is the failure that revealed it. */
export class DiskFullError extends KubelingError {
  override name = 'DiskFullError';
  readonly path: string;

  constructor(message: string, path: string, cause: unknown) {
    super(message, { cause });
    this.path = path;
  }
}

/** A program that `spawn` started exited, and its caller did not expect that. */
export class OperatorExitError extends KubelingError {
  override name = 'OperatorExitError';
  readonly command: string[];
  /** 128 plus the signal's number if a signal ended it. */
  readonly exitCode: number;

  constructor(message: string, { command, exitCode }: { command: string[]; exitCode: number }) {
    super(message);
    this.command = command;
    this.exitCode = exitCode;
  }
}

/** A client that was started for an earlier lease wrote to the cluster during this one. */
export class StaleClientError extends KubelingError {
  override name = 'StaleClientError';
  readonly userAgents: string[];

  constructor(message: string, userAgents: string[]) {
    super(message);
    this.userAgents = userAgents;
  }
}
