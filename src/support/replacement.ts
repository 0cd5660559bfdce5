// The protocol between the simulator and the runner of a local process that replaces a container. The runner upgrades
// a request to REPLACEMENT_PATH, and both sides then send JSON lines.

export const REPLACEMENT_PATH = '/replacement';
/** The runner upgrades a request to this path for each `dial` message. */
export const TUNNEL_PATH = '/replacement-tunnel';

/** The waiting message of a container that nothing else keeps from starting. */
export const AWAITING_PROCESS_MESSAGE = 'waiting for the local process that replaces this container';

export const PROCESS_ID_PREFIX = 'process://';

/** The query of the request. */
export type ReplacementTarget = { namespace: string; deployment: string; container: string };

/** One run of the process. */
export interface ProcessState {
  /** It starts with PROCESS_ID_PREFIX. */
  containerID: string;
  /** The pod whose name, token and spec it has. It also stands for the other pods of that template. */
  podName: string;
  templateHash: string;
  /** The startup probe has succeeded. */
  isStarted: boolean;
  isReady: boolean;
  probeFailure?: string;
  exitCode?: number;
  /** Other programs were listening on these when it started. */
  foreignPorts: number[];
}

export type RunnerMessage =
  /** `start` begins a run and its log. */
  | { type: 'start' | 'update'; state: ProcessState }
  | { type: 'output'; text: string }
  | { type: 'dial-failed'; id: string; message: string };

export type SimulatorMessage = { type: 'dial'; id: string; port: number };

/** Expands `$(NAME)` as a kubelet does: `$$` is a dollar sign, and an unknown name stays as it is. */
export const expandVariables = (text: string, variables: ReadonlyMap<string, string | undefined>): string =>
  text.replace(/\$\$|\$\(([^)]*)\)/g, (reference, name) =>
    name === undefined ? '$' : (variables.get(name) ?? reference),
  );
