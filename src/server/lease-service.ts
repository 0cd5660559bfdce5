import * as z from 'zod';
import { getClusterVariables } from '../library/command-environment.ts';
import { type ClusterConfig, parseOrThrow } from '../library/settings.ts';
import { ClusterProvider } from '../library/testing/cluster-provider.ts';
import { isTestRunActive, joinTestRun, type TestRunContext } from '../library/testing/test-run.ts';
import { traceStep } from '../support/debug.ts';
import { UsageError } from '../support/errors.ts';
import { mapValues } from '../support/records.ts';
import { KUBELING_VERSION } from '../support/version.ts';
import { importEnvironment } from './environment.ts';
import { UnknownMethodError } from './json-rpc.ts';
import { LEASE_METHODS } from './lease-methods.ts';
import { diagnosisParams, environmentParam, fieldsParam, handleParam } from './params.ts';
import { HandleTable, TestLease } from './test-lease.ts';

/** It changes only if a client of the previous version would break. New methods and parameters keep it. */
const PROTOCOL_VERSION = 1;

// Not strict: a client of another version must get the error about its version.
const initializeSchema = z.object({ protocolVersion: z.int(), runnerPid: z.int().min(1).optional() });
const leaseSchema = z.strictObject({ config: fieldsParam, environment: environmentParam });
const releaseSchema = z.strictObject({
  lease: handleParam,
  failed: z.boolean().optional(),
  diagnose: z.boolean().optional(),
  ...diagnosisParams,
});

/** The state of one client: its test run and its leases. docs/protocol.md specifies the methods. */
export class LeaseService {
  readonly #leases = new HandleTable<TestLease>('lease');
  #run?: TestRunContext['run'];

  get hasRunnerExited(): boolean {
    return this.#run !== undefined && !isTestRunActive(this.#run);
  }

  dispatch(method: string, params: unknown): Promise<unknown> {
    const parse = <Schema extends z.ZodType>(schema: Schema) => parseOrThrow(schema, params, `the params of ${method}`);
    return traceStep(`request ${method}`, () => {
      if (method === 'initialize') return this.#initialize(parse(initializeSchema));
      if (!this.#run) throw new UsageError(`The first request must be initialize, not ${method}.`);
      if (method === 'lease') return this.#acquire(this.#run, parse(leaseSchema));
      if (method === 'release') return this.#release(parse(releaseSchema));
      const definition = Object.hasOwn(LEASE_METHODS, method) ? LEASE_METHODS[method] : undefined;
      if (!definition)
        throw new UnknownMethodError(
          `kubeling ${KUBELING_VERSION} has no method ${method}. Correct it, or upgrade kubeling.`,
        );
      const parsed = parse(definition.schema);
      const lease = this.#leases.require(parsed.lease);
      return lease.runRequest(() => definition.run(lease, parsed));
    });
  }

  #initialize({ protocolVersion, runnerPid = process.pid }: z.output<typeof initializeSchema>): object {
    if (protocolVersion !== PROTOCOL_VERSION) {
      throw new UsageError(
        `The client uses protocol version ${protocolVersion}, and kubeling ${KUBELING_VERSION} uses version ${PROTOCOL_VERSION}. ` +
          `Upgrade ${protocolVersion > PROTOCOL_VERSION ? 'kubeling' : 'the client'}.`,
      );
    }
    if (this.#run) throw new UsageError('initialize was already called. Send it once.');
    this.#run = joinTestRun(runnerPid);
    return { protocolVersion, version: KUBELING_VERSION };
  }

  async #acquire(run: TestRunContext['run'], { config, environment }: z.output<typeof leaseSchema>): Promise<object> {
    importEnvironment(environment);
    // One worker ID for all the processes of the run, so that they share their clusters.
    const context = { config: {}, root: '.', run, workerId: 'shared' };
    const cluster = await new ClusterProvider(context, config as ClusterConfig).acquire();
    return {
      lease: this.#leases.add(new TestLease(cluster)),
      name: cluster.name,
      kubeconfig: cluster.kubeconfigPath,
      kubeVersion: cluster.kubeVersion,
      variables: mapValues(getClusterVariables(cluster), (value) => value ?? null),
    };
  }

  #release({ lease: handle, ...options }: z.output<typeof releaseSchema>): Promise<object> {
    const lease = this.#leases.require(handle);
    this.#leases.delete(handle);
    return lease.release(options);
  }
}
