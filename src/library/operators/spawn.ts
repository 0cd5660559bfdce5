import { split } from 'shlex';
import * as z from 'zod';
import { durationSchema, existingPathSchema } from '../../config/schema/common.ts';
import { parseOrThrow } from '../../config/validation.ts';
import type { ManifestInput } from '../../kube/manifests.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { getErrorMessage, KubelingError, UsageError } from '../../support/errors.ts';
import { raceAbort } from '../../support/wait.ts';
import { buildCommandEnvironment } from '../command-environment.ts';
import type { Session } from '../session.ts';
import { createIdentityKubeconfig } from './identity.ts';
import { Operator } from './operator.ts';
import { OperatorProcess, type ProcessHandle } from './operator-process.ts';
import type { Replacement, ReplacementOptions } from './replacement/replacement.ts';

export interface SpawnOptions {
  /**
   * Run it as a container of this Deployment, `deployment/NAME`: with its arguments, environment, service account, files,
   * probes and traffic. It returns when the container is ready.
   */
  replaces?: string;
  /** The namespace of that Deployment. Default: `default`. */
  namespace?: string;
  /** The container, if the Deployment has several. */
  container?: string;
  /** False keeps it running when its liveness or startup probe fails, as in a debugger. Default: true. */
  liveness?: boolean;
  /** Run it with this account's rights, `NAMESPACE/NAME`, and not as the cluster's admin. */
  serviceAccount?: string;
  /** Variables over this process's. */
  env?: Record<string, string | undefined>;
  cwd?: string;
  /** Return only once it has printed this. */
  ready?: string | RegExp;
  /** How long to wait for `ready`, and for a replaced container. Default: 30s. */
  timeout?: string | number;
  /** The grace period between SIGTERM and SIGKILL. Default: 2s. */
  grace?: string | number;
  /** Its webhook configurations, to be pointed at it on this machine. */
  webhooks?: ManifestInput;
  /** Its exit does not fail the test. */
  allowExit?: boolean;
  /** A reset stops it, and starts it again afterwards. Default: true in `setUp`, unless `allowExit` is set. */
  keepOnReset?: boolean;
}

const optionsSchema = z.strictObject({
  replaces: z.string().optional(),
  namespace: z.string().optional(),
  container: z.string().optional(),
  liveness: z.boolean().optional(),
  serviceAccount: z.string().optional(),
  env: z.record(z.string(), z.string().optional()).optional(),
  cwd: existingPathSchema.optional(),
  ready: z.union([z.string(), z.instanceof(RegExp)]).optional(),
  timeout: durationSchema.optional(),
  grace: durationSchema.prefault('2s'),
  webhooks: z.custom<ManifestInput>().optional(),
  allowExit: z.boolean().default(false),
  keepOnReset: z.boolean().optional(),
});

type ParsedOptions = z.output<typeof optionsSchema>;

function parseOptions(options: SpawnOptions): ParsedOptions {
  const parsed = parseOrThrow(optionsSchema, options, 'the options');
  const findSet = (...names: (keyof ParsedOptions)[]) => names.find((name) => parsed[name] !== undefined);
  const isReplacing = parsed.replaces !== undefined;
  const conflict = isReplacing ? findSet('serviceAccount', 'webhooks') : findSet('namespace', 'container', 'liveness');
  if (!conflict) return parsed;
  throw new UsageError(
    isReplacing
      ? `With \`replaces\`, the Deployment provides the service account and the webhooks. Remove \`${conflict}\`.`
      : `\`${conflict}\` applies only together with \`replaces\`.`,
  );
}

async function startReplacement(
  session: Session,
  command: string[],
  { replaces = '', env = {}, grace, liveness = true, ...options }: ParsedOptions,
  extraOptions?: Pick<ReplacementOptions, 'signal' | 'onOutput'>,
): Promise<Replacement> {
  const { Replacement } = await import('./replacement/replacement.ts');
  return Replacement.start(session, { ...options, ...extraOptions, replaces, command, env, graceMs: grace, liveness });
}

/** Replaces a container until the program exits or `signal` aborts, with its output on this terminal. Returns its exit code. */
export async function runReplacement(
  session: Session,
  command: string[],
  options: SpawnOptions & { replaces: string },
  signal: AbortSignal,
): Promise<number> {
  const onOutput: ReplacementOptions['onOutput'] = (text, stream) => process[stream].write(text);
  const replacement = await startReplacement(session, command, parseOptions(options), { signal, onOutput });
  await raceAbort(replacement.waitForExit(), signal).catch(logIgnoredError('Waiting for the program'));
  const exitCode = await replacement.stop();
  if (replacement.failure) throw new KubelingError(replacement.failure);
  return exitCode;
}

/** Returns the function that starts the program with a kubeconfig. */
async function prepareProcess(
  session: Session,
  command: string[],
  { serviceAccount, webhooks, env, cwd, grace }: ParsedOptions,
  keepOnReset: boolean,
): Promise<() => Promise<ProcessHandle>> {
  const { controlPlane } = session;
  const kubeconfigPath =
    serviceAccount === undefined
      ? controlPlane.kubeconfigPath
      : await createIdentityKubeconfig(controlPlane, { serviceAccount });
  const connected = webhooks
    ? await (await import('../webhooks/operator-webhooks.ts')).connectWebhooks(session, webhooks, { keepOnReset })
    : undefined;
  const environment = buildCommandEnvironment(
    { name: controlPlane.name, kubeconfigPath },
    { ...connected?.env, ...env },
  );
  return () => OperatorProcess.start({ command, env: environment, cwd, graceMs: grace });
}

/** Runs a program against the cluster until the next reset. Text is split as a shell would, but no shell runs it. */
export async function spawnOperator(
  session: Session,
  command: string | string[],
  options: SpawnOptions = {},
): Promise<Operator> {
  const { controlPlane } = session;
  const words = splitCommand(command);
  const parsed = parseOptions(options);
  const keepOnReset = parsed.keepOnReset ?? Boolean(session.options.keepsOperators && !parsed.allowExit);
  const startProcess =
    parsed.replaces === undefined
      ? await prepareProcess(session, words, parsed, keepOnReset)
      : () => startReplacement(session, words, parsed);
  const operator = new Operator(await startProcess(), { ...parsed, command: words, keepOnReset, startProcess });
  session.operators.add(operator);
  const remove = async () => {
    session.operators.delete(operator);
    await operator.stop();
  };
  controlPlane.onReset(remove, { keepOnReset });
  await operator.waitUntilReady().catch(async (error) => {
    await operator.stop();
    throw error;
  });
  return operator;
}

function splitCommand(command: string | string[]): string[] {
  let words = command;
  try {
    if (typeof command === 'string') words = split(command);
  } catch (cause) {
    throw new UsageError(`Cannot split the command ${command}: ${getErrorMessage(cause)}. Give it as a list of words.`);
  }
  return parseOrThrow(z.array(z.string()).min(1), words, 'the command');
}
