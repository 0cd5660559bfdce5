import * as z from 'zod';
import type { Settings } from '../config/schema/cluster.ts';
import { durationSchema, existingPathSchema } from '../config/schema/common.ts';
import { parseOrThrow } from '../config/validation.ts';
import { acquireIdleCluster, acquireNewCluster, type LazyLease } from '../pool/lease.ts';
import { runForegroundCommand } from './foreground-command.ts';
import { serviceAccountSchema } from './operators/service-account.ts';
import type { ProgressListener } from './progress.ts';
import { Session } from './session.ts';
import type { ConnectedWebhooks } from './webhooks/operator-webhooks.ts';

export interface RunOptions {
  keepWarm?: string;
  as?: string;
  webhooks?: string[];
  retain?: boolean;
  /** The directory in which a failure leaves its objects, events and logs. */
  artifacts?: string;
  /** Receives the report of a failure. */
  log(message: string): void;
  signal: AbortSignal;
  /** Wraps the create, which a warm run skips, to display its progress. */
  showProgress<T>(create: (onProgress: ProgressListener) => Promise<T>): Promise<T>;
}

/** A shell's exit codes for a command that could not be started. The cluster has no part in those. */
const NOT_STARTED_EXIT_CODES = [126, 127];

const flagsSchema = z.object({
  '--keep-warm': durationSchema.optional(),
  '--as': serviceAccountSchema.optional(),
  '--webhooks': z.array(existingPathSchema).optional(),
});

/** Runs `command` on this terminal against a leased cluster. Returns its exit code, or 1 if that is 0 and the cluster failed. */
export async function runInCluster(settings: Settings, command: string[], options: RunOptions): Promise<number> {
  const { keepWarm, as, webhooks, retain, signal } = options;
  const flags = { '--keep-warm': keepWarm, '--as': as, '--webhooks': webhooks };
  const keepMs = parseOrThrow(flagsSchema, flags, 'the command line')['--keep-warm'];
  const acquireOptions = { retention: { keepMs }, signal, retain };
  const lease =
    (await acquireIdleCluster(settings, acquireOptions)) ??
    (await options.showProgress((onProgress) => acquireNewCluster(settings, { ...acquireOptions, onProgress })));
  try {
    const kubeconfigPath = as ? await createAccountKubeconfig(lease, as) : lease.kubeconfigPath;
    const connected = webhooks && (await connectCommandWebhooks(lease, webhooks));
    signal.throwIfAborted();
    const startTime = Date.now();
    const exitCode = await runForegroundCommand(command, { name: lease.name, kubeconfigPath }, connected?.env);
    if (signal.aborted || NOT_STARTED_EXIT_CODES.includes(exitCode)) return exitCode;
    const failure = await lease.describeFailure(startTime);
    if (exitCode === 0 && !failure) return 0;
    const { describeFailedRun } = await import('./run-report.ts');
    const headline = failure ?? `The command exited with code ${exitCode}.`;
    options.log(await describeFailedRun(await lease.open(), { ...options, command, headline, startTime }));
    return exitCode || 1;
  } finally {
    await lease.release();
  }
}

async function createAccountKubeconfig(lease: LazyLease, serviceAccount: string): Promise<string> {
  const { createIdentityKubeconfig } = await import('./operators/identity.ts');
  return createIdentityKubeconfig(await lease.open(), { serviceAccount });
}

/** They survive a `kubeling reset` by the command, whose operator keeps running. */
async function connectCommandWebhooks(lease: LazyLease, manifests: string[]): Promise<ConnectedWebhooks> {
  const { connectWebhooks } = await import('./webhooks/operator-webhooks.ts');
  return connectWebhooks(new Session(await lease.open()), manifests, { keepOnReset: true });
}
