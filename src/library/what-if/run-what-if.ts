import type { ControlPlane } from '../../cluster/control-plane.ts';
import { getResourcePrefix } from '../../etcd/keys.ts';
import type { EtcdState } from '../../etcd/state.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { WaitTimeoutError } from '../../support/error-classes.ts';
import { UsageError } from '../../support/errors.ts';
import { SCHEDULER } from '../../support/names.ts';
import { createAbortController, runWithTimeout, settlePromises } from '../../support/wait.ts';
import { requireWritableStore } from '../import/write.ts';
import { listKind } from '../placement/cluster-state.ts';
import { computePlacement } from '../placement/compute.ts';
import { waitForIdleScheduling } from '../placement/idle.ts';
import { getController } from '../placement/pods.ts';
import { ClusterCopy, WEBHOOK_PREFIXES } from './cluster-copy.ts';
import { loadQuestion, type Question } from './options.ts';
import { type Baseline, computeOutcome, summarizeRounds } from './outcome.ts';
import { getSearchBounds, orderPool, searchFewestNodes } from './pool.ts';
import { assertSameState, readDetailedState, selectNodeNames } from './source.ts';
import { type Changes, runSteps } from './steps.ts';
import { Trial } from './trial.ts';
import type { Scenario, WhatIfOptions, WhatIfReport } from './types.ts';

const NO_PROVISIONER = 'kubernetes.io/no-provisioner';

interface ScenarioInput {
  name: string;
  question: Question;
  baseline: Baseline;
  entries: EtcdState;
  changes: Changes;
  pool?: KubeObject[];
}

async function runScenario(copy: ClusterCopy, input: ScenarioInput): Promise<Scenario> {
  const { name, question, baseline, entries, changes, pool } = input;
  const outcomes = [];
  for (let round = 1; round <= question.rounds; round++) {
    const runTrial = async (count = 0) => {
      question.onTrial?.(`${name}, round ${round} of ${question.rounds}${pool ? `, pool size ${count}` : ''}`);
      await copy.stageInitialState();
      const trial = new Trial(copy, baseline.state, entries, { shuffles: round > 1 });
      const results = await runSteps(trial, { ...changes, resize: pool && { pool, count } });
      return computeOutcome(baseline, trial.state, results);
    };
    if (pool) {
      const { count, result } = await searchFewestNodes(getSearchBounds(pool), runTrial);
      outcomes.push({ ...result, pool: { currentCount: pool.length, fewestCount: count } });
    } else outcomes.push(await runTrial());
  }
  return summarizeRounds(name, outcomes);
}

/** Reads what the settings of the copy depend on, and the selected nodes. It is quick, and rejects a wrong selector. */
async function inspectSource(controlPlane: ControlPlane, question: Question, entries: EtcdState, signal: AbortSignal) {
  const api = await controlPlane.getApiClient();
  const { drain, fail, fewestNodes, manifests } = question;
  const selectTarget = async (selectors: string[], optionName: string) => ({
    selectors,
    names: await selectNodeNames(api, selectors, { optionName, signal }),
  });
  const [drainTarget, failTarget, poolTarget, claims, classes] = await Promise.all([
    selectTarget(drain, '--drain'),
    selectTarget(fail, '--fail'),
    selectTarget(fewestNodes ? [fewestNodes] : [], '--fewest-nodes'),
    listKind(api, 'PersistentVolumeClaim', { signal }),
    listKind(api, 'StorageClass', { signal }),
  ]);
  const prefixes = new Set(entries.keys().map(getResourcePrefix));
  return {
    targets: { drain: drainTarget, fail: failTarget },
    poolNames: poolTarget.names,
    hasWebhooks: WEBHOOK_PREFIXES.some((prefix) => prefixes.has(prefix)),
    hasControllers:
      manifests.length > 0 ||
      prefixes.has('resourceclaims') ||
      claims.some((claim) => claim.status.phase !== 'Bound' || getController(claim)?.kind === 'Pod'),
    provisioners: [...classes, ...manifests.filter(({ kind }) => kind === 'StorageClass')]
      .map(({ provisioner }) => provisioner)
      .filter((provisioner) => provisioner && provisioner !== NO_PROVISIONER),
  };
}

/** Tries changes in a copy of the cluster, with its real scheduler. The cluster itself is only read. */
export async function runWhatIf(controlPlane: ControlPlane, options: WhatIfOptions = {}): Promise<WhatIfReport> {
  const question = await loadQuestion(controlPlane, options);
  requireWritableStore(controlPlane, 'A what-if');
  if (!controlPlane.hasComponent(SCHEDULER))
    throw new UsageError(`A what-if needs ${SCHEDULER}, which the cluster ${controlPlane.name} does not run.`);
  const { manifests, variants, timeout: timeoutMs = controlPlane.settings.timeout } = question;
  const signal = question.signal ?? createAbortController().signal;
  const createError = () =>
    new WaitTimeoutError(`Reading the cluster took more than ${timeoutMs / 1000} s. Raise --timeout.`, timeoutMs);
  const readSource = <T>(read: (signal: AbortSignal) => Promise<T>) =>
    runWithTimeout({ timeoutMs, createError, signal }, read);

  const { entries } = await waitForIdleScheduling(controlPlane, { timeoutMs, signal });
  const source = await readSource((signal) => inspectSource(controlPlane, question, entries, signal));
  const readBaseline = async (signal: AbortSignal): Promise<Baseline> => {
    const state = await readDetailedState(controlPlane, signal);
    assertSameState(state, entries);
    return { state, placement: computePlacement(state) };
  };
  // It is read while the first copy starts.
  const baselineRead = readSource(readBaseline);
  const notes = [...question.notes];
  if (source.hasWebhooks && manifests.length) notes.push("The cluster's own webhooks do not see the applied objects.");

  const scenarios: Scenario[] = [];
  for (const { name, schedulerConfig } of variants) {
    await using stack = new AsyncDisposableStack();
    const copyStart = ClusterCopy.create(controlPlane, entries, { ...source, schedulerConfig, timeoutMs, signal }).then(
      (copy) => stack.use(copy),
    );
    await settlePromises([baselineRead, copyStart]);
    const baseline = await baselineRead;
    const { drain, fail } = source.targets;
    const pool = question.fewestNodes
      ? orderPool(baseline.state, source.poolNames, drain.names.union(fail.names))
      : undefined;
    const changes = { drain, fail, manifests, reschedules: !!schedulerConfig };
    const scenario = await runScenario(await copyStart, { name, question, baseline, entries, changes, pool });
    scenarios.push({ ...scenario, notes: [...scenario.notes, ...notes] });
  }
  const { placement: before } = await baselineRead;
  return { fits: scenarios.every(({ fits }) => fits), description: question.description, before, scenarios };
}
