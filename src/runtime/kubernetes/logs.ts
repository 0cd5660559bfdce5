import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import type { KubeObject } from '../../kube/objects.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { writePrivateFile } from '../../support/files.ts';
import { createAbortController, waitUntil } from '../../support/wait.ts';
import type { HostConnection } from './connection.ts';
import type { HostClient } from './host.ts';
import { findPendingReason, findWorkload } from './pending-reason.ts';
import { getContainerStatus, hasRun, type PodCache } from './pods.ts';
import { CONTAINER } from './workload.ts';

const SAVED_LINES = 10_000;

export const getSavedLogPath = (directory: string, component: string): string =>
  join(directory, 'logs', `${component}.log`);

/** One component's output. */
export class ComponentLogs {
  readonly #host: HostClient;
  readonly #pods: PodCache;
  readonly #component: string;
  readonly #savedPath: string;

  constructor({ host, pods }: HostConnection, directory: string, component: string) {
    this.#host = host;
    this.#pods = pods;
    this.#component = component;
    this.#savedPath = getSavedLogPath(directory, component);
  }

  /** The host deletes a pod's log with the pod, so its tail is saved locally. */
  async save(): Promise<void> {
    const log = await this.#readPodLogs(SAVED_LINES);
    if (log) writePrivateFile(this.#savedPath, log);
  }

  /** Returns the logs of the existing pods, or else the pending reason, or else the saved logs of the stopped pods. */
  async read(tail?: number, sinceTime?: number): Promise<string> {
    const log =
      (await this.#readPodLogs(tail, sinceTime)) ??
      (await this.#describePendingReason()) ??
      (existsSync(this.#savedPath) ? readFileSync(this.#savedPath, 'utf8') : '');
    if (tail === undefined) return log;
    const lines = log.split(/(?<=\n)/);
    return lines.slice(Math.max(0, lines.length - tail)).join('');
  }

  /** Whole lines of every replica, and of each container that replaces one, until the signal aborts. */
  async *follow(tail?: number, signal?: AbortSignal): AsyncGenerator<Buffer> {
    if (!(await this.#started()).length) yield Buffer.from(await this.read(tail));
    const output = new PassThrough();
    const ended = createAbortController();
    const abortStreams = () => ended.abort();
    const seen = new Set<string | undefined>();
    let tailLines = tail;
    const copy = async (pod: KubeObject) => {
      const query = { container: CONTAINER, follow: true, tailLines };
      const input = await this.#host.api.stream(this.#path(pod), { query, signal: ended.signal });
      if (input.statusCode !== 200) return void input.resume();
      for await (const line of createInterface({ input })) output.write(`${line}\n`);
    };
    const attach = async () => {
      for (const pod of await this.#started()) {
        const id = getContainerStatus(pod)?.containerID;
        // A stream fails when its container is gone. The next poll finds the replacement.
        if (!seen.has(id)) copy(pod).catch(logIgnoredError('Following the log of a pod'));
        seen.add(id);
      }
      tailLines = undefined;
    };
    if (signal?.aborted) return;
    signal?.addEventListener('abort', abortStreams);
    waitUntil(attach, { signal: ended.signal, intervalMs: 500 }).catch((error) =>
      output.destroy(ended.signal.aborted ? undefined : error),
    );
    try {
      yield* output;
    } catch (error) {
      if (!ended.signal.aborted) throw error;
    } finally {
      signal?.removeEventListener('abort', abortStreams);
      abortStreams();
    }
  }

  #path = (pod: KubeObject) => `${this.#host.getPath('Pod', pod.metadata.name)}/log`;

  #started = async () => (await this.#pods.list(this.#component)).filter(hasRun);

  async #readPodLogs(tailLines?: number, sinceTime?: number): Promise<string | undefined> {
    const fetch = async (pod: KubeObject, previous: boolean) => {
      const query = {
        container: CONTAINER,
        tailLines,
        previous,
        sinceTime: sinceTime && new Date(sinceTime).toISOString(),
      };
      const signal = AbortSignal.timeout(30_000);
      const { status, body } = await this.#host.api.send('GET', this.#path(pod), { query, signal });
      if (status === 200) return body.toString();
      return previous ? '' : `The host has no log of ${pod.metadata.name}: ${body.toString().trim()}\n`;
    };
    const parts = (await this.#started()).flatMap((pod) => {
      // A crashed container restarts immediately, and the cause is in the previous container's log.
      const { state, lastState } = getContainerStatus(pod) ?? {};
      return state?.running && lastState?.terminated ? [fetch(pod, true), fetch(pod, false)] : [fetch(pod, false)];
    });
    return parts.length ? (await Promise.all(parts)).join('') : undefined;
  }

  async #describePendingReason(): Promise<string | undefined> {
    const workload = await findWorkload(this.#host, this.#component);
    if (!workload?.spec.replicas) return;
    const [pod] = await this.#pods.list(this.#component);
    const pendingReason = await findPendingReason(this.#host, workload, pod);
    const [event] = pendingReason || !pod ? [] : await this.#host.listEvents(pod.metadata.uid);
    const reason = pendingReason?.detail ?? event?.message;
    return reason ? `Not started yet. The host says: ${reason}\n` : '';
  }
}
