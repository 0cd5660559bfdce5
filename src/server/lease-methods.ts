// The methods that use a lease. Each passes its arguments to the library, which validates them.
import * as z from 'zod';
import { durationSchema } from '../library/settings.ts';
import { getErrorMessage, UsageError } from '../support/errors.ts';
import { isRecord, mapValues } from '../support/records.ts';
import { raceAbort } from '../support/wait.ts';
import { importEnvironment } from './environment.ts';
import { diagnosisParams, environmentParam, fieldsParam, handleParam } from './params.ts';
import type { TestLease } from './test-lease.ts';

export interface LeaseMethod {
  schema: z.ZodType<{ lease: number }>;
  run(lease: TestLease, params: object): unknown;
}

function defineMethod<Shape extends z.ZodRawShape>(
  shape: Shape,
  run: (lease: TestLease, params: z.output<z.ZodObject<Shape>>) => unknown,
): LeaseMethod {
  return { schema: z.strictObject({ ...shape, lease: handleParam }), run } as unknown as LeaseMethod;
}

/** A required argument of any of the library's types. */
const value = z.custom<never>((input) => input !== undefined && input !== null, 'is missing');
const ref = z.union([z.string(), z.record(z.string(), z.unknown())], 'must be KIND/NAME, or an object');
const options = fieldsParam;
const operator = handleParam;

/** Converts `{ regexp, flags }` to a RegExp, and returns any other value unchanged. */
function parsePattern<T>(pattern: T): T | RegExp {
  if (!isRecord(pattern) || typeof pattern.regexp !== 'string') return pattern;
  try {
    return new RegExp(pattern.regexp, String(pattern.flags ?? ''));
  } catch (error) {
    throw new UsageError(`${getErrorMessage(error)}. Patterns have the syntax of JavaScript.`);
  }
}

export const LEASE_METHODS: Record<string, LeaseMethod> = {
  apply: defineMethod({ manifests: value, options }, ({ cluster, signal }, { manifests, options }) =>
    cluster.apply(manifests, { ...options, signal }),
  ),
  get: defineMethod({ ref, options }, ({ cluster, signal }, { ref, options }) =>
    cluster.get(ref, { ...options, signal }),
  ),
  list: defineMethod({ kind: z.string(), options }, ({ cluster, signal }, { kind, options }) =>
    cluster.list(kind, { ...options, signal }),
  ),
  patch: defineMethod({ ref, changes: value, options }, ({ cluster, signal }, { ref, changes, options }) =>
    cluster.patch(ref, changes, { ...options, signal }),
  ),
  remove: defineMethod({ ref, options }, ({ cluster, signal }, { ref, options }) =>
    cluster.remove(ref, { ...options, signal }),
  ),

  waitFor: defineMethod({ ref, options }, ({ cluster, signal }, { ref, options }) =>
    cluster.waitFor(ref, undefined, { ...options, signal }),
  ),
  waitForRollout: defineMethod({ ref, options }, ({ cluster, signal }, { ref, options }) =>
    cluster.waitForRollout(ref, { ...options, signal }),
  ),
  waitForCondition: defineMethod({ ref, type: z.string(), options }, ({ cluster, signal }, { ref, type, options }) =>
    cluster.waitForCondition(ref, type, { ...options, signal }),
  ),
  waitForDeletion: defineMethod({ ref, options }, ({ cluster, signal }, { ref, options }) =>
    cluster.waitForDeletion(ref, { ...options, signal }),
  ),
  waitForIdle: defineMethod({ options }, ({ cluster, signal }, { options }) =>
    cluster.waitForIdle({ ...options, signal }),
  ),

  reset: defineMethod({}, ({ cluster, signal }) => cluster.reset({ signal })),
  checkpoint: defineMethod({}, async ({ cluster, checkpoints, signal }) =>
    checkpoints.add(await cluster.checkpoint({ signal })),
  ),
  restore: defineMethod({ checkpoint: handleParam }, ({ cluster, checkpoints, signal }, { checkpoint }) =>
    cluster.restore(checkpoints.require(checkpoint), { signal }),
  ),

  simulate: defineMethod({ rule: value }, async ({ cluster, podRules }, { rule }) =>
    podRules.add(await cluster.simulate(rule)),
  ),
  removePodRule: defineMethod({ rule: handleParam }, ({ podRules }, { rule }) => podRules.require(rule).remove()),
  failNodes: defineMethod({ nodes: value, options }, ({ cluster }, { nodes, options }) =>
    cluster.failNodes(nodes, options),
  ),
  recoverNodes: defineMethod({ nodes: value }, ({ cluster }, { nodes }) => cluster.recoverNodes(nodes)),
  loadImage: defineMethod({ source: value }, ({ cluster, signal }, { source }) =>
    cluster.loadImage(source, { signal }),
  ),

  kubeconfigFor: defineMethod({ identity: z.record(z.string(), z.unknown()) }, ({ cluster }, { identity }) =>
    cluster.kubeconfigFor(identity as never),
  ),
  spawn: defineMethod(
    { command: value, options, environment: environmentParam },
    async ({ cluster, operators }, { command, options, environment }) => {
      importEnvironment(environment);
      const env = isRecord(options.env) ? mapValues(options.env, (each) => each ?? undefined) : options.env;
      return operators.add(await cluster.spawn(command, { ...mapValues(options, parsePattern), env } as never));
    },
  ),
  getOutput: defineMethod({ operator }, ({ operators }, { operator }) => operators.require(operator).output()),
  waitForOutput: defineMethod(
    {
      operator,
      pattern: z.union([z.string(), z.strictObject({ regexp: z.string(), flags: z.string().optional() })]),
      options: options.pipe(
        z.strictObject({ timeout: durationSchema.optional(), from: z.enum(['now', 'start']).optional() }),
      ),
    },
    ({ operators, signal }, { operator, pattern, options }) =>
      raceAbort(operators.require(operator).waitForOutput(parsePattern(pattern) as string, options), signal),
  ),
  waitForExit: defineMethod({ operator }, ({ operators, signal }, { operator }) =>
    raceAbort(operators.require(operator).exited(), signal),
  ),
  stopOperator: defineMethod({ operator }, ({ operators }, { operator }) => operators.require(operator).stop()),

  check: defineMethod({}, async ({ cluster }) => {
    const failure = (await cluster.session.findFailure()) ?? (await cluster.session.findStaleClient());
    if (failure) throw failure;
  }),
  diagnose: defineMethod({ ...diagnosisParams, precedingText: z.string().optional() }, (lease, params) =>
    lease.diagnose(params, params.precedingText),
  ),
};
