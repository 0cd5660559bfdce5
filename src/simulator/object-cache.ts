// Summaries of the objects that pods and Ingresses refer to. Each is read on first use, and a metadata-only watch
// invalidates it. Nothing is listed, so an object that nothing refers to costs no memory.
import { type ApiClient, ignoreStatus } from '../kube/api.ts';
import type { KubeList, KubeObject } from '../kube/objects.ts';
import { SIMULATE_LABEL } from '../support/simulation.ts';
import { isHelmTest } from './helm.ts';
import { logFailure } from './log.ts';
import { getObjectKey, type NodeSelector } from './objects.ts';

const summarizeKeys = ({ data, binaryData }: KubeObject) => ({
  keys: Object.keys(data ?? {}),
  binaryKeys: Object.keys(binaryData ?? {}),
});

const RESOURCES = {
  secrets: { root: '/api/v1', summarize: summarizeKeys },
  configmaps: { root: '/api/v1', summarize: summarizeKeys },
  persistentvolumeclaims: {
    root: '/api/v1',
    summarize: ({ metadata, spec }: KubeObject) => ({
      // The scheduler waits for this annotation, which precedes the phase `Bound`.
      volumeName: metadata.annotations?.['pv.kubernetes.io/bind-completed'] && (spec.volumeName as string),
      isTerminating: metadata.deletionTimestamp !== undefined,
    }),
  },
  persistentvolumes: {
    root: '/api/v1',
    summarize: ({ spec }: KubeObject) => ({
      fieldNames: Object.keys(spec),
      volumeMode: (spec.volumeMode ?? 'Filesystem') as string,
      allowsManyNodes: (spec.accessModes as string[]).some((mode) => mode.endsWith('Many')),
      csiDriver: spec.csi?.driver as string | undefined,
      nodeSelector: spec.nodeAffinity?.required as NodeSelector | undefined,
    }),
  },
  jobs: { root: '/apis/batch/v1', summarize: (job: KubeObject) => ({ isHelmTest: isHelmTest(job) }) },
  csidrivers: {
    root: '/apis/storage.k8s.io/v1',
    summarize: ({ spec }: KubeObject) => ({ attachRequired: spec.attachRequired as boolean | undefined }),
  },
  ingressclasses: {
    root: '/apis/networking.k8s.io/v1',
    summarize: ({ metadata }: KubeObject) => ({ isSimulated: metadata.labels?.[SIMULATE_LABEL] !== 'false' }),
  },
};

type CachedResource = keyof typeof RESOURCES;

/** Returns the summary of an object, or undefined if it does not exist. `key` is `NAMESPACE/NAME` or `NAME`. */
export type Lookup = <Name extends CachedResource>(
  resource: Name,
  key: string,
) => ReturnType<(typeof RESOURCES)[Name]['summarize']> | undefined;

interface Entry {
  loading: Promise<void> | undefined;
  summary?: object;
  /** By subscriber key, the callbacks for the next change. */
  subscribers: Map<string, () => void>;
}

/** The result of a function that used a `Lookup`. */
export interface Evaluation<T> {
  result: T;
  /** Calls `onChange` when an object that the function read changes. */
  subscribe(subscriberKey: string, onChange: () => void): void;
}

/** Thrown through the evaluated function. It is no Error, because a stack trace would cost more than the evaluation. */
class CacheMiss {
  readonly resource: CachedResource;
  readonly key: string;

  constructor(resource: CachedResource, key: string) {
    this.resource = resource;
    this.key = key;
  }
}

const METADATA_ONLY = { accept: 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1' };

export class ObjectCache {
  readonly #api: ApiClient;
  readonly #entries = new Map<CachedResource, Map<string, Entry>>();
  /** Each resolves when its watch has a start revision. */
  readonly #watches = new Map<CachedResource, Promise<void>>();

  constructor(api: ApiClient) {
    this.#api = api;
  }

  /** Runs `evaluate` on cached objects. Returns undefined if it needs another. */
  tryEvaluate<T>(evaluate: (lookup: Lookup) => T): Evaluation<T> | undefined {
    const outcome = this.#evaluateOnce(evaluate);
    return outcome instanceof CacheMiss ? undefined : outcome;
  }

  /** Runs `evaluate`, again after each object that has to be loaded, and passes its result to `use` in the same tick. */
  async evaluate<T, Result>(
    evaluate: (lookup: Lookup) => T,
    use: (evaluation: Evaluation<T>) => Result,
  ): Promise<Result> {
    for (;;) {
      const outcome = this.#evaluateOnce(evaluate);
      if (!(outcome instanceof CacheMiss)) return use(outcome);
      await this.#loadEntry(outcome);
    }
  }

  /** Drops every entry, and notifies the subscribers. */
  clear(): void {
    for (const resource of this.#entries.keys()) this.#invalidateAll(resource);
  }

  #evaluateOnce<T>(evaluate: (lookup: Lookup) => T): Evaluation<T> | CacheMiss {
    const usedEntries: Entry[] = [];
    const lookup = (resource: CachedResource, key: string) => {
      const entry = this.#entries.get(resource)?.get(key);
      if (!entry || entry.loading) throw new CacheMiss(resource, key);
      usedEntries.push(entry);
      return entry.summary;
    };
    const subscribe = (subscriberKey: string, onChange: () => void) => {
      for (const { subscribers } of usedEntries) subscribers.set(subscriberKey, onChange);
    };
    try {
      return { result: evaluate(lookup as Lookup), subscribe };
    } catch (error) {
      if (error instanceof CacheMiss) return error;
      throw error;
    }
  }

  async #loadEntry({ resource, key }: CacheMiss): Promise<void> {
    const { root, summarize } = RESOURCES[resource];
    const entries = this.#entries.getOrInsertComputed(resource, () => new Map());
    const load = async (entry: Entry) => {
      await this.#watches.getOrInsertComputed(resource, () => this.#startWatch(resource));
      const [, namespace, name = ''] = /^(?:([^/]*)\/)?(.*)$/s.exec(key) ?? [];
      const path = `${root}${namespace ? `/namespaces/${namespace}` : ''}/${resource}/${encodeURIComponent(name)}`;
      // The apiserver does not validate every reference, and returns 400 for an invalid name.
      const object = name ? await this.#api.get(path).catch(ignoreStatus(400, 404)) : undefined;
      entry.summary = object && summarize(object);
      entry.loading = undefined;
    };
    const entry = entries.getOrInsertComputed(key, () => ({ loading: undefined, subscribers: new Map() }));
    entry.loading ??= load(entry).catch((error) => {
      this.#invalidate(resource, key);
      throw error;
    });
    await entry.loading;
  }

  #startWatch(resource: CachedResource): Promise<void> {
    const path = `${RESOURCES[resource].root}/${resource}`;
    const { promise: started, resolve, reject } = Promise.withResolvers<void>();
    const watch = async () => {
      // An empty list from the apiserver's watch cache, for its revision. No object has this name.
      const query = { resourceVersion: '0', fieldSelector: 'metadata.name=.' };
      const list = await this.#api.get<KubeList>(path, { query }).catch(ignoreStatus(404));
      resolve();
      if (!list) return;
      const options = { query: { resourceVersion: list.metadata.resourceVersion }, headers: METADATA_ONLY };
      for await (const { type, object } of this.#api.watch(path, options)) {
        // A Job's status changes with each of its pods, and its summary does not.
        if (resource !== 'jobs' || type !== 'MODIFIED') this.#invalidate(resource, getObjectKey(object));
      }
      restart();
    };
    const restart = () => {
      this.#watches.delete(resource);
      this.#invalidateAll(resource);
    };
    watch().catch((error) => {
      logFailure(`watch ${path}`, error);
      reject(error);
      restart();
    });
    return started;
  }

  #invalidate(resource: CachedResource, key: string): void {
    const entries = this.#entries.get(resource);
    const entry = entries?.get(key);
    entries?.delete(key);
    for (const onChange of entry?.subscribers.values() ?? []) onChange();
  }

  #invalidateAll(resource: CachedResource): void {
    for (const key of [...(this.#entries.get(resource)?.keys() ?? [])]) this.#invalidate(resource, key);
  }
}
