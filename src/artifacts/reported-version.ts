import type { OperationOptions } from '../spec/runtime.ts';
import { startTrace } from '../support/debug.ts';
import { PROGRAMS } from './catalog.ts';
import { memoizeForFile } from './file-memo.ts';

const VERSION_TIMEOUT_MS = 10_000;

/**
 * Parses version output such as `Kubernetes v1.34.3`. Returns undefined for 0.0.0, which an unstamped build reports.
 */
export function parseVersion(output: string): string | undefined {
  const pattern =
    /(?:^Kubernetes |GitVersion:"|^(?:Client|etcd|etcdctl|prometheus,) version:? )v?([1-9]\d*\.\d+\.\d+(?:-(?:alpha|beta|rc)\.\d+)?)/im;
  return pattern.exec(output)?.[1];
}

/** Returns the version that a binary reports. The result is cached until the file's size or mtime changes. */
export async function getReportedVersion(
  name: string,
  path: string,
  { signal, dryRun }: OperationOptions,
): Promise<string | undefined> {
  const program = PROGRAMS.get(name);
  if (!program) return undefined;
  return (
    (await memoizeForFile({ key: name, path, dryRun }, () => runVersionCommand(path, program.versionArgs, signal))) ||
    undefined
  );
}

/** Returns undefined if the command fails, and an empty string if its output has no version. */
async function runVersionCommand(path: string, args: string[], signal: AbortSignal): Promise<string | undefined> {
  const { execa } = await import('execa');
  const finishTrace = startTrace(`run ${path} ${args.join(' ')}`);
  const { all, failed } = await execa(path, args, {
    all: true,
    // Without it etcd 3.4 exits on arm64 before it reads its flags.
    env: { ETCD_UNSUPPORTED_ARCH: 'arm64' },
    stdin: 'ignore',
    reject: false,
    timeout: VERSION_TIMEOUT_MS,
    killSignal: 'SIGKILL',
    cancelSignal: signal,
  });
  finishTrace(failed ? 'failed' : 'done');
  signal.throwIfAborted();
  return failed ? undefined : (parseVersion(all) ?? '');
}
