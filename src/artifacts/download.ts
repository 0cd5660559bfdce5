import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import querystring from 'node:querystring';
import { pipeline } from 'node:stream/promises';
import pRetry from 'p-retry';
import { EnvHttpProxyAgent, fetch, type Response } from 'undici';
import { traceStep } from '../support/debug.ts';
import { getErrorMessage, KubelingError } from '../support/errors.ts';
import { createWriteError } from '../support/files.ts';
import { MIB } from '../support/units.ts';

const RETRIES = 3;
const IDLE_TIMEOUT_MS = 30_000;

export interface DownloadOptions {
  signal: AbortSignal;
  onProgress?: (text: string) => void;
}

export const downloadText = (url: string, options: DownloadOptions): Promise<string> =>
  fetchWithRetry(url, options, (response) => response.text());

/** Saves a URL to a file, and fails unless its SHA-256 is the expected one. */
export function downloadFile(url: string, file: string, sha256: string, options: DownloadOptions): Promise<void> {
  return fetchWithRetry(url, options, async ({ body, headers }) => {
    const total = Number(headers.get('content-length'));
    const hash = createHash('sha256');
    async function* hashChunks() {
      let received = 0;
      let shown: string | undefined;
      for await (const chunk of body ?? []) {
        hash.update(chunk);
        received += chunk.length;
        const text = formatProgress(received, total);
        if (text !== shown) options.onProgress?.(text);
        shown = text;
        yield chunk;
      }
    }
    await pipeline(hashChunks, createWriteStream(file)).catch((error) => {
      throw ['open', 'write'].includes(error.syscall) ? createWriteError(file, error) : error;
    });
    const actual = hash.digest('hex');
    if (actual !== sha256) throw new Error(`its SHA-256 checksum is ${actual}, but ${sha256} is published`);
  });
}

/** Uses coarse steps, because each change prints a line when the output is not a terminal. */
const formatProgress = (received: number, total: number) =>
  total
    ? `downloading, ${Math.min(100, Math.floor((received / total) * 10) * 10)}% of ${Math.ceil(total / MIB)} MiB`
    : `downloading, ${Math.floor(received / MIB / 10) * 10} MiB`;

/** Sends a GET and reads the response. Retries every failure except a KubelingError, which marks a permanent one. */
async function fetchWithRetry<T>(
  url: string,
  { signal, onProgress }: DownloadOptions,
  read: (response: Response) => Promise<T>,
) {
  const createError = (reason: string) => new KubelingError(`Cannot download ${url}: ${reason}.`);
  const { target, headers } = moveCredentialsToHeader(url);
  const dispatcher = createProxyAgent();
  const attempt = async () => {
    const response = await fetch(target, { dispatcher, headers, signal });
    if (response.ok) return read(response);
    await response.body?.cancel();
    const reason = `HTTP ${response.status} ${response.statusText}`.trim();
    throw response.status >= 500 || [408, 429].includes(response.status) ? new Error(reason) : createError(reason);
  };
  try {
    // fetch wraps the cause in a TypeError, which p-retry does not retry.
    const attemptAndUnwrap = () =>
      traceStep(`GET ${target}`, attempt).catch((error) =>
        Promise.reject(error instanceof TypeError ? getRootCause(error) : error),
      );
    return await pRetry(attemptAndUnwrap, {
      retries: RETRIES,
      minTimeout: 200,
      signal,
      shouldRetry({ error }) {
        if (error instanceof KubelingError) return false;
        onProgress?.(`retrying: ${error.message}`);
        return true;
      },
    });
  } catch (error) {
    signal.throwIfAborted();
    throw error instanceof KubelingError
      ? error
      : createError(`${getErrorMessage(error)} (tried ${RETRIES + 1} times)`);
  } finally {
    await dispatcher.destroy();
  }
}

/** fetch rejects a URL with credentials. It drops the Authorization header on a cross-origin redirect. */
function moveCredentialsToHeader(url: string): { target: URL; headers: Record<string, string> } {
  const target = new URL(url);
  if (!target.username && !target.password) return { target, headers: {} };
  const credentials = Buffer.from(querystring.unescape(`${target.username}:${target.password}`));
  target.username = '';
  target.password = '';
  return { target, headers: { authorization: `Basic ${credentials.toString('base64')}` } };
}

function getRootCause(error: Error): Error {
  const cause = error instanceof AggregateError ? error.errors[0] : error.cause;
  return cause instanceof Error ? getRootCause(cause) : new Error(error.message);
}

function createProxyAgent(): EnvHttpProxyAgent {
  const readVariable = (name: string) => process.env[name] || process.env[name.toUpperCase()] || '';
  // curl and Go both treat a proxy without a scheme as plain HTTP.
  const getProxyUrl = (name: string) => readVariable(name).replace(/^(?!\w+:\/\/)(?=.)/, 'http://');
  return new EnvHttpProxyAgent({
    httpProxy: getProxyUrl('http_proxy'),
    httpsProxy: getProxyUrl('https_proxy'),
    noProxy: readVariable('no_proxy'),
    // Proxies commonly reject a tunnel to any port but 443.
    proxyTunnel: false,
    headersTimeout: IDLE_TIMEOUT_MS,
    bodyTimeout: IDLE_TIMEOUT_MS,
  });
}
