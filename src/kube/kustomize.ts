import { resolve } from 'node:path';
import { execa } from 'execa';
import { traceStep } from '../support/debug.ts';
import { indentLines, UsageError } from '../support/errors.ts';

/** A remote base is cloned during the build. */
const BUILD_TIMEOUT_MS = 120_000;

/** Returns the output of `kubectl kustomize` for `directory`. */
export async function buildKustomization(
  directory: string,
  { kubectl, maxBytes, signal }: { kubectl: string; maxBytes: number; signal?: AbortSignal },
): Promise<string> {
  const result = await traceStep(`Running kubectl kustomize ${directory}`, () =>
    execa(kubectl, ['kustomize', resolve(directory)], {
      stdin: 'ignore',
      reject: false,
      stripFinalNewline: false,
      maxBuffer: maxBytes,
      timeout: BUILD_TIMEOUT_MS,
      cancelSignal: signal,
    }),
  );
  signal?.throwIfAborted();
  if (!result.failed) return result.stdout;
  const reason = (result.exitCode && !result.isMaxBuffer && result.stderr.trim()) || result.shortMessage;
  throw new UsageError(
    `Cannot build the kustomization in ${directory}:\n${indentLines(String(reason))}\nFix it, and check it with \`kubectl kustomize\`.`,
  );
}
