import {
  RULES_CONFIG_MAP,
  RULES_KEY,
  type RuleEntry,
  type RuleUsage,
  type StoredRule,
  SYSTEM_CONFIG_MAPS,
  SYSTEM_NAMESPACE,
} from '../support/simulation.ts';
import type { SimulatorClient } from './client.ts';
import { listContainers, type Pod, type Stored } from './objects.ts';
import type { WorkQueue } from './queue.ts';
import type { EventHandler } from './reflector.ts';
import { compileRule, type Rule } from './script.ts';

interface ConfigMap extends Stored {
  data?: Record<string, string>;
}

const CONFIG_MAP_PATH = `${SYSTEM_CONFIG_MAPS}/${RULES_CONFIG_MAP}`;
/** The key of the IDs of the tracked rules that have matched a pod. They are stored to survive a restart. */
const MATCHED_KEY = 'matched.v1.json';
const MAX_IMAGE_COUNT = 20;

interface TrackedRule {
  rule: Rule;
  isMatched: boolean;
  images: Set<string>;
}

/** The rules of the config, followed by those that were added at run time, which a ConfigMap stores. */
export class RuleStore implements EventHandler<ConfigMap> {
  current: Rule[];
  readonly #client: SimulatorClient;
  readonly #queue: WorkQueue;
  readonly #configuredRules: Rule[];
  readonly #onChange: () => void;
  #storedJson = '[]';
  #trackedRules = new Map<string, TrackedRule>();

  constructor(client: SimulatorClient, queue: WorkQueue, configuredRules: StoredRule[], onChange: () => void) {
    this.#client = client;
    this.#queue = queue;
    this.#configuredRules = configuredRules.map(compileRule);
    this.current = this.#configuredRules;
    this.#onChange = onChange;
  }

  listKeys(): string[] {
    return [`${SYSTEM_NAMESPACE}/${RULES_CONFIG_MAP}`];
  }

  onUpdate({ data }: ConfigMap): void {
    this.#loadRules(data?.[RULES_KEY]);
    for (const id of JSON.parse(data?.[MATCHED_KEY] ?? '[]')) {
      const tracked = this.#trackedRules.get(id);
      if (tracked) tracked.isMatched = true;
    }
  }

  onDelete(): void {
    this.#loadRules();
  }

  recordUsage(pod: Pod, matchingRules: Rule[]): void {
    for (const tracked of this.#trackedRules.values()) {
      if (tracked.isMatched) continue;
      tracked.isMatched = matchingRules.includes(tracked.rule);
      if (tracked.isMatched) this.#queue.add(CONFIG_MAP_PATH, this.#saveMatches);
      for (const { image } of listContainers(pod)) if (tracked.images.size < MAX_IMAGE_COUNT) tracked.images.add(image);
    }
  }

  getUsage(id: string): RuleUsage {
    const tracked = this.#trackedRules.get(id);
    return { isUnmatched: tracked?.isMatched === false, images: [...(tracked?.images ?? [])] };
  }

  /** A restored state must not be modified for a match that preceded the restore. */
  reset(): void {
    this.#queue.cancel(CONFIG_MAP_PATH);
  }

  readonly #saveMatches = async (): Promise<void> => {
    const ids = [...this.#trackedRules].flatMap(([id, { isMatched }]) => (isMatched ? id : []));
    await this.#client.merge('configmaps', CONFIG_MAP_PATH, { data: { [MATCHED_KEY]: JSON.stringify(ids) } });
  };

  #loadRules(json = '[]'): void {
    if (json === this.#storedJson) return;
    const entries = (JSON.parse(json) as RuleEntry[]).map((entry) => ({ ...entry, rule: compileRule(entry.rule) }));
    this.current = [...this.#configuredRules, ...entries.map(({ rule }) => rule)];
    this.#trackedRules = new Map(
      entries
        .filter(({ isTracked }) => isTracked)
        .map(({ id, rule }) => [id, { isMatched: false, images: new Set(), ...this.#trackedRules.get(id), rule }]),
    );
    this.#storedJson = json;
    this.#onChange();
  }
}
