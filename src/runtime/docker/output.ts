import type { IncomingMessage } from 'node:http';
import { PassThrough } from 'node:stream';
import { json, text } from 'node:stream/consumers';
import type Docker from 'dockerode';
import type { CommandResult, LogStreamOptions } from '../../spec/runtime.ts';
import { type Engine, ignoreEngineStatus } from './engine.ts';

/** Reads a container's combined stdout and stderr. The output of a missing container is empty. */
export async function* readLogs(
  engine: Engine,
  container: string,
  { follow = false, tail, sinceTime = 0, signal }: LogStreamOptions,
): AsyncGenerator<Buffer> {
  const query = { stdout: true, stderr: true, follow, tail: tail ?? 'all', since: Math.floor(sinceTime / 1000) };
  const request = { method: 'GET', path: `/containers/${container}/logs`, query, signal };
  try {
    yield* engine.stream(`read the log of ${container}`, request, demultiplexStream);
  } catch (error) {
    if (!signal?.aborted) ignoreEngineStatus(404)(error);
  }
}

export function demultiplexStream(response: IncomingMessage, docker: Docker): PassThrough {
  const output = new PassThrough();
  docker.modem.demuxStream(response, output, output);
  response.on('data', () => output.writableNeedDrain && response.pause());
  response.on('end', () => output.end()).on('error', (error) => output.destroy(error));
  return output.on('drain', () => response.resume());
}

/** Waits until a container does not run. Returns undefined if there is no such container. */
export async function waitForContainerExit(
  engine: Engine,
  container: string,
  signal: AbortSignal,
): Promise<number | undefined> {
  const reply = engine.stream(`watch ${container}`, { method: 'POST', path: `/containers/${container}/wait`, signal });
  return ((await json(reply).catch(ignoreEngineStatus(404))) as { StatusCode: number } | undefined)?.StatusCode;
}

/** Runs a container to its end, and removes it. */
export async function runContainer(
  engine: Engine,
  { name, ...config }: Docker.ContainerCreateOptions & { name: string },
  signal: AbortSignal,
  operation = `run ${name}`,
): Promise<CommandResult> {
  const request = { _query: { name }, _body: config } as Docker.ContainerCreateOptions;
  try {
    await engine.call(operation, async (docker) => (await docker.createContainer(request)).start());
    const exitCode = await waitForContainerExit(engine, name, signal);
    return { exitCode, output: await text(readLogs(engine, name, {})) };
  } finally {
    await engine
      .call(`remove ${name}`, (docker) => docker.getContainer(name).remove({ force: true, v: true }))
      .catch(ignoreEngineStatus(404, 409));
  }
}
