import { on } from 'node:events';
import { serveResourceMetrics, serveStatsSummary } from './kubelet-stats.ts';
import { type ContainerStatus, findContainerStatus, getPodPath, listContainers, type Pod } from './objects.ts';
import type { Replacement } from './replacements/replacement.ts';
import { createNotFoundError, createStatusError, type RequestContext } from './request-context.ts';
import type { Simulator } from './simulator.ts';

const UNSUPPORTED_ROUTES: Record<string, string> = {
  exec: 'exec',
  run: 'exec',
  attach: 'attach',
  portForward: 'port-forward',
};

export const isKubeletRoute = (route = ''): boolean =>
  route === 'containerLogs' || Object.hasOwn(UNSUPPORTED_ROUTES, route);

/** `nodeName` is known for a request that came through the gateway. */
export async function serveKubeletApi(simulator: Simulator, context: RequestContext, nodeName?: string): Promise<void> {
  const path = context.segments.join('/');
  if (nodeName && path === 'stats/summary') return serveStatsSummary(simulator, context, nodeName);
  if (nodeName && path === 'metrics/resource') return serveResourceMetrics(simulator, context, nodeName);
  if (path === 'healthz') return void context.response.end('ok');
  if (!isKubeletRoute(context.segments[0])) throw createNotFoundError();
  const [route = '', namespace, name, container = ''] = context.segments;
  const key = `${namespace}/${name}`;
  if (route === 'containerLogs') return serveLogs(simulator, context, key, container);
  const pod = await simulator.client.get<Pod>(getPodPath(key));
  if (!simulator.replacements.find(pod)) throw createSimulatedPodError(key, UNSUPPORTED_ROUTES[route] as string);
  const message = `a local process replaces a container of ${key}, so ${UNSUPPORTED_ROUTES[route]} cannot work`;
  throw createStatusError(400, 'BadRequest', message);
}

export const createSimulatedPodError = (key: string, operation: string): Error =>
  createStatusError(400, 'BadRequest', `${key} is a simulated pod: no process runs in it, so ${operation} cannot work`);

/** Starts the response. The returned function writes lines, and returns whether `limitBytes` allows more. */
function createLogWriter({ query, response }: RequestContext): (lines: string[], time: string) => boolean {
  let remainingBytes = Number(query.get('limitBytes') ?? Number.POSITIVE_INFINITY);
  response.writeHead(200, { 'content-type': 'text/plain' }).flushHeaders();
  return (lines, time) => {
    const prefix = query.get('timestamps') === 'true' ? `${time} ` : '';
    const bytes = Buffer.from(lines.map((line) => `${prefix}${line}\n`).join('')).subarray(0, remainingBytes);
    remainingBytes -= bytes.length;
    response.write(bytes);
    return remainingBytes > 0;
  };
}

async function serveProcessLogs({ logLines, logEvents, state }: Replacement, context: RequestContext): Promise<void> {
  const { query, response, signal } = context;
  const writeLines = createLogWriter(context);
  const sinceTime = parseSinceTime(query);
  const lines = takeLastLines(logLines, query.get('tailLines')).filter(({ time }) => Date.parse(time) >= sinceTime);
  const hasRoom = lines.every(({ text, time }) => writeLines([text], time));
  if (hasRoom && query.get('follow') === 'true' && state?.exitCode === undefined) {
    for await (const [{ text, time }] of on(logEvents, 'line', { signal, close: ['end'] }))
      if (!writeLines([text], time)) break;
  }
  response.end();
}

async function serveLogs(simulator: Simulator, context: RequestContext, key: string, container: string): Promise<void> {
  const { query, response, signal } = context;
  const previous = query.get('previous') === 'true';
  // Subscribed before the read, so that no change is missed.
  const changes = query.get('follow') === 'true' && !previous && on(simulator.pods.changes, key, { signal });
  const pod = await simulator.client.get<Pod>(getPodPath(key));
  if (simulator.nodes.getSimulated(pod.spec.nodeName)?.isFailed) {
    // With any other status, the apiserver replaces the message.
    throw createStatusError(
      400,
      'BadRequest',
      `node ${pod.spec.nodeName} has failed. Recover it to read its pods' logs`,
    );
  }
  const replacement = simulator.replacements.find(pod, container);
  const state = replacement?.getState(pod);
  if (replacement && state && (!previous || state.exitCode !== undefined))
    return serveProcessLogs(replacement, context);
  const status = findContainerStatus(pod.status, container);
  const startedAt = selectContainerRun(pod, container, status, previous).startedAt ?? new Date().toISOString();

  const writeLines = createLogWriter(context);
  let writtenLines = getLogLines(simulator, pod, container);
  let hasRoom = writeLines(
    Date.parse(startedAt) < parseSinceTime(query) ? [] : takeLastLines(writtenLines, query.get('tailLines')),
    startedAt,
  );

  if (changes && status?.state.running && hasRoom) {
    for await (const [changed] of changes as AsyncIterable<[Pod | undefined]>) {
      if (!changed) break;
      if (Number(changed.metadata.resourceVersion) < Number(pod.metadata.resourceVersion)) continue;
      const lines = getLogLines(simulator, changed, container);
      const wasExtended = writtenLines.every((line, index) => lines[index] === line);
      hasRoom = writeLines(wasExtended ? lines.slice(writtenLines.length) : lines, new Date().toISOString());
      writtenLines = lines;
      const latest = findContainerStatus(changed.status, container);
      if (!latest?.state.running || latest.containerID !== status.containerID || !hasRoom) break;
    }
  }
  response.end();
}

/** Throws a kubelet's error if the container has no such run. */
function selectContainerRun(pod: Pod, container: string, status: ContainerStatus | undefined, previous: boolean) {
  const last = status?.lastState?.terminated;
  const run = previous ? last : (status?.state.running ?? status?.state.terminated ?? last);
  if (run) return run;
  const subject = `container "${container}" in pod "${pod.metadata.name}"`;
  const reason = status?.state.waiting?.reason ?? 'ContainerCreating';
  const message = previous ? `previous terminated ${subject} not found` : `${subject} is waiting to start: ${reason}`;
  throw createStatusError(400, 'BadRequest', message);
}

function getLogLines({ pods }: Simulator, pod: Pod, name: string): string[] {
  const container = listContainers(pod).find((each) => each.name === name);
  const scripted = container && pods.getScript(pod).getContainerScript(container);
  const text =
    findContainerStatus(pod.status, name)?.state.terminated?.message ??
    scripted?.logs ??
    `${name} is a simulated container. Set its output with kubeling/logs or a pod rule.`;
  return text ? text.replace(/\n$/, '').split('\n') : [];
}

function parseSinceTime(query: URLSearchParams): number {
  const seconds = query.get('sinceSeconds');
  return seconds ? Date.now() - Number(seconds) * 1000 : Date.parse(query.get('sinceTime') ?? '1970');
}

const takeLastLines = <Line>(lines: Line[], count: string | null) =>
  count === null ? lines : lines.slice(Math.max(0, lines.length - Number(count)));
