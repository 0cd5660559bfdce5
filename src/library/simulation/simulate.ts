import { randomBytes } from 'node:crypto';
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { callSimulator, changeSimulation } from '../../cluster/simulator-client.ts';
import { runWithClusterTimeout } from '../../cluster/timeout.ts';
import { resolvePodRule } from '../../config/pod-rules.ts';
import { type SimulateRule, simulateRuleSchema } from '../../config/schema/simulation.ts';
import { parseOrThrow } from '../../config/validation.ts';
import { ignoreStatus } from '../../kube/api.ts';
import { getErrorMessage, KubelingError } from '../../support/errors.ts';
import {
  RULES_CONFIG_MAP,
  RULES_KEY,
  type RuleEntry,
  type RuleUsage,
  SYSTEM_CONFIG_MAPS,
} from '../../support/simulation.ts';
import { waitUntil } from '../../support/wait.ts';

/** A pod rule that is in effect until it is removed, or the cluster is reset to a state without it. */
export interface Simulation extends AsyncDisposable {
  /** For `kubeling simulate --remove`. */
  readonly id: string;
  /** Removes the rule. Rejects afterwards if it never matched a pod, unless it has `allowUnmatched`. */
  remove(): Promise<void>;
}

/**
 * Adds a rule that overrides all earlier ones, and resolves when existing pods follow it. `cancelResetCheck` keeps a reset,
 * or the disposal of the handle, from reporting the rule as unmatched.
 */
export async function addPodRule(
  controlPlane: ControlPlane,
  input: SimulateRule,
): Promise<{ simulation: Simulation; cancelResetCheck(): void }> {
  const { allowUnmatched, ...rule } = parseOrThrow(simulateRuleSchema, input, 'the pod rule');
  const entry = { id: randomBytes(4).toString('hex'), rule: await resolvePodRule(rule), isTracked: !allowUnmatched };
  await updateRules(controlPlane, (entries) => [...entries, entry]);
  const isPending = (await fetchUsage(controlPlane, entry.id)).isUnmatched;
  const cancelResetCheck = isPending ? controlPlane.onReset(() => assertMatched(controlPlane, entry)) : () => {};
  const remove = async () => {
    cancelResetCheck();
    await removePodRule(controlPlane, entry.id);
  };
  return { simulation: { id: entry.id, remove, [Symbol.asyncDispose]: remove }, cancelResetCheck };
}

/** Returns whether the rule existed. Rejects after the removal if the rule never matched a pod. */
export async function removePodRule(controlPlane: ControlPlane, id: string): Promise<boolean> {
  const usage = await fetchCurrentUsage(controlPlane, id);
  let removed: RuleEntry | undefined;
  await updateRules(controlPlane, (entries) => {
    removed = entries.find((entry) => entry.id === id);
    return entries.filter((entry) => entry !== removed);
  });
  if (removed && usage.isUnmatched) throw createUnmatchedError(removed, usage);
  return removed !== undefined;
}

async function assertMatched(controlPlane: ControlPlane, entry: RuleEntry): Promise<void> {
  const usage = await fetchCurrentUsage(controlPlane, entry.id).catch((cause) => {
    const fix = 'Remove the rule before stopping components, or add `allowUnmatched: true`.';
    throw new KubelingError(`Cannot check whether a pod rule matched a pod. ${fix}\n${getErrorMessage(cause)}`, {
      cause,
    });
  });
  if (usage.isUnmatched) throw createUnmatchedError(entry, usage);
}

function createUnmatchedError({ rule: { namespace, labels, image } }: RuleEntry, { images }: RuleUsage): KubelingError {
  return new KubelingError(
    `The pod rule for ${JSON.stringify({ namespace, labels, image })} never matched a pod, so it had no effect.\n` +
      (images.length
        ? `The pods had these images: ${images.join(', ')}.\n`
        : 'No pod was bound to a simulated node.\n') +
      'Check its namespace, labels and image. If no match is expected, add `allowUnmatched: true`.',
  );
}

function fetchUsage(controlPlane: ControlPlane, id: string): Promise<RuleUsage> {
  return runWithClusterTimeout('Checking a pod rule', controlPlane.settings, undefined, async (signal) =>
    JSON.parse((await callSimulator(controlPlane, 'GET', '/rules', { query: { id }, signal })).toString()),
  );
}

/** A match is final. Without one, the simulator first lists the pods that its watch may not have delivered yet. */
async function fetchCurrentUsage(controlPlane: ControlPlane, id: string): Promise<RuleUsage> {
  const usage = await fetchUsage(controlPlane, id);
  if (!usage.isUnmatched) return usage;
  await changeSimulation(controlPlane, 'Checking a pod rule', 'pods', async () => {});
  return fetchUsage(controlPlane, id);
}

/** The rules are stored in the cluster, so that snapshots and resets include them. */
function updateRules(controlPlane: ControlPlane, update: (entries: RuleEntry[]) => RuleEntry[]): Promise<void> {
  return changeSimulation(controlPlane, 'Changing the pod rules', 'configmaps', async (signal) => {
    const api = await controlPlane.getApiClient();
    const path = `${SYSTEM_CONFIG_MAPS}/${RULES_CONFIG_MAP}`;
    const tryUpdate = async () => {
      const stored = await api.get(path, { signal }).catch(ignoreStatus(404));
      const data = {
        ...stored?.data,
        [RULES_KEY]: JSON.stringify(update(JSON.parse(stored?.data?.[RULES_KEY] ?? '[]'))),
      };
      const request = stored
        ? api.put(path, { ...stored, data }, { signal })
        : api.post(SYSTEM_CONFIG_MAPS, { metadata: { name: RULES_CONFIG_MAP }, data }, { signal });
      return request.catch(ignoreStatus(409));
    };
    await waitUntil(tryUpdate, { signal, intervalMs: 1 });
  });
}
