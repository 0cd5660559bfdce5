// Runs a container's probes against the local process.
import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import type { KubeObject } from '../../../kube/objects.ts';
import { logIgnoredError } from '../../../support/debug.ts';
import { getErrorMessage, KubelingError } from '../../../support/errors.ts';
import { LOOPBACK } from '../../../support/ports.ts';
import type { ProcessState } from '../../../support/replacement.ts';
import { runWithTimeout, sleepUnlessAborted } from '../../../support/wait.ts';

/** Until a startup or readiness probe first succeeds, it runs this often, so that a test does not wait for its period. */
const FIRST_SUCCESS_INTERVAL_MS = 20;
const PROBE_FIELDS = ['startupProbe', 'readinessProbe', 'livenessProbe'];
/** grpc.health.v1.HealthCheckResponse with the status SERVING. */
const GRPC_SERVING = Buffer.of(0x08, 0x01);

export interface ProbeOptions {
  container: KubeObject;
  /** False ignores the failures for which a kubelet kills a container. */
  liveness: boolean;
  /** Rejects unless the command exits with 0. */
  runCommand(command: string[], signal: AbortSignal): Promise<unknown>;
  onChange(change: Partial<ProcessState>): void;
  signal: AbortSignal;
}

const resolvePort = ({ ports = [] }: KubeObject, port: number | string): number =>
  ports.find(({ name }: KubeObject) => name === port)?.containerPort ?? Number(port);

/** The TCP ports that the container declares or is probed on. */
export function listContainerPorts(container: KubeObject): number[] {
  const declared = (container.ports ?? []).flatMap(({ containerPort, protocol }: KubeObject) =>
    protocol === 'TCP' ? containerPort : [],
  );
  const probed = PROBE_FIELDS.flatMap((field) => {
    const { httpGet, tcpSocket, grpc } = container[field] ?? {};
    return resolvePort(container, (httpGet ?? tcpSocket ?? grpc)?.port) || [];
  });
  return [...new Set<number>([...declared, ...probed])].sort((left, right) => left - right);
}

async function checkHttp({ path, scheme, httpHeaders = [] }: KubeObject, port: number, signal: AbortSignal) {
  const headers = Object.fromEntries(httpHeaders.map(({ name, value }: KubeObject) => [name, value]));
  // A kubelet does not verify the certificate either.
  const options = { host: LOOPBACK, port, agent: false, rejectUnauthorized: false, signal };
  const request = (scheme === 'HTTPS' ? https : http).get({
    ...options,
    path: path.replace(/^\/?/, '/'),
    headers: { 'user-agent': 'kube-probe/kubeling', accept: '*/*', ...headers },
  });
  const [response] = (await once(request.on('error', logIgnoredError('A probe')), 'response')) as [IncomingMessage];
  await buffer(response);
  const { statusCode = 0 } = response;
  if (statusCode >= 400) throw new KubelingError(`HTTP probe failed with statuscode: ${statusCode}`);
}

/** A gRPC frame with a grpc.health.v1.HealthCheckRequest, for a service name of at most 125 bytes. */
const encodeHealthRequest = (name: Buffer) => Buffer.of(0, 0, 0, 0, name.length + 2, 0x0a, name.length, ...name);

async function checkGrpc({ port, service }: KubeObject, signal: AbortSignal) {
  const session = (await import('node:http2')).connect(`http://${LOOPBACK}:${port}`);
  session.on('error', logIgnoredError('A probe'));
  try {
    const headers = {
      ':method': 'POST',
      ':path': '/grpc.health.v1.Health/Check',
      'content-type': 'application/grpc',
      te: 'trailers',
    };
    const response = await buffer(
      session.request(headers, { signal }).end(encodeHealthRequest(Buffer.from(service ?? ''))),
    );
    if (!response.subarray(5).equals(GRPC_SERVING)) throw new KubelingError('the gRPC service is not SERVING');
  } finally {
    session.destroy();
  }
}

/** Returns why the probe failed, or undefined. */
function runProbe(probe: KubeObject, { container, runCommand, signal }: ProbeOptions): Promise<string | undefined> {
  const { httpGet, tcpSocket, grpc, exec, timeoutSeconds } = probe;
  const createError = () => new KubelingError(`no response within ${timeoutSeconds} s`);
  return runWithTimeout({ timeoutMs: timeoutSeconds * 1000, createError, signal }, async (signal) => {
    if (httpGet) await checkHttp(httpGet, resolvePort(container, httpGet.port), signal);
    else if (grpc) await checkGrpc(grpc, signal);
    else if (exec) await runCommand(exec.command, signal);
    else {
      const socket = connect({ host: LOOPBACK, port: resolvePort(container, tcpSocket.port) });
      await once(socket, 'connect', { signal }).finally(() => socket.destroy());
    }
  }).then(() => undefined, getErrorMessage);
}

/** Yields each failure, or undefined for a success, until the signal aborts. */
async function* repeatProbe(
  probe: KubeObject,
  options: ProbeOptions,
  getIntervalMs: () => number,
): AsyncGenerator<string | undefined> {
  do {
    const failure = await runProbe(probe, options);
    if (!options.signal.aborted) yield failure;
  } while (await sleepUnlessAborted(getIntervalMs(), options.signal));
}

/** Returns the failure after which a kubelet would kill the container. */
async function waitForStartup(probe: KubeObject, options: ProbeOptions): Promise<string | undefined> {
  const { initialDelaySeconds = 0, periodSeconds, failureThreshold } = probe;
  const deadline = Date.now() + (initialDelaySeconds + periodSeconds * failureThreshold) * 1000;
  for await (const failure of repeatProbe(probe, options, () => FIRST_SUCCESS_INTERVAL_MS)) {
    if (!failure) break;
    if (options.liveness && Date.now() > deadline) return `Startup probe failed: ${failure}`;
  }
  return undefined;
}

async function trackReadiness(probe: KubeObject, options: ProbeOptions): Promise<void> {
  const { initialDelaySeconds = 0, periodSeconds, successThreshold, failureThreshold } = probe;
  const reportingTime = Date.now() + Math.max(initialDelaySeconds, 1) * 1000;
  let [successCount, failureCount, wasReady] = [0, 0, false];
  const getIntervalMs = () => (wasReady ? periodSeconds * 1000 : FIRST_SUCCESS_INTERVAL_MS);
  for await (const failure of repeatProbe(probe, options, getIntervalMs)) {
    [successCount, failureCount] = failure ? [0, failureCount + 1] : [successCount + 1, 0];
    if (successCount >= successThreshold) {
      wasReady = true;
      options.onChange({ isReady: true, probeFailure: undefined });
    } else if (failure && (wasReady || Date.now() > reportingTime)) {
      const probeFailure = `Readiness probe failed: ${failure}`;
      options.onChange(failureCount >= failureThreshold ? { probeFailure, isReady: false } : { probeFailure });
    }
  }
}

/** Without an initial delay, a kubelet's first probe comes at a random time within the first period. */
async function trackLiveness(probe: KubeObject, options: ProbeOptions): Promise<string | undefined> {
  const { initialDelaySeconds = 0, periodSeconds, failureThreshold } = probe;
  await sleepUnlessAborted((initialDelaySeconds || periodSeconds) * 1000, options.signal);
  let failureCount = 0;
  for await (const failure of repeatProbe(probe, options, () => periodSeconds * 1000)) {
    failureCount = failure ? failureCount + 1 : 0;
    if (failureCount >= failureThreshold) return `Liveness probe failed: ${failure}`;
  }
  return undefined;
}

/** Reports readiness until the signal aborts. Resolves to a message if the process must be killed. */
export async function runProbes(options: ProbeOptions): Promise<string | undefined> {
  const { startupProbe, readinessProbe, livenessProbe } = options.container;
  const startupFailure = startupProbe && (await waitForStartup(startupProbe, options));
  if (startupFailure || options.signal.aborted) return startupFailure;
  options.onChange({ isStarted: true, isReady: !readinessProbe });
  if (readinessProbe) void trackReadiness(readinessProbe, options);
  return livenessProbe && options.liveness ? trackLiveness(livenessProbe, options) : undefined;
}
