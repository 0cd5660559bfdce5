// A stand-in for cert-manager's controller and cainjector. Each reconcile reads the objects that it needs from the
// apiserver, so there is no state for a reset to drop.
import { ignoreStatus } from '../../kube/api.ts';
import type { KubeList, KubeObject } from '../../kube/objects.ts';
import type { SimulatorClient } from '../client.ts';
import type { ObjectCache } from '../object-cache.ts';
import { getObjectKey, listContainers, type Pod } from '../objects.ts';
import type { WorkQueue } from '../queue.ts';
import { Reflector } from '../reflector.ts';
import { CRDS_PATH, INJECTABLE_COLLECTIONS, injectCaBundle, requestsInjection } from './ca-injection.ts';
import { reconcileCertificate } from './certificates.ts';
import type { ReconcileContext } from './context.ts';
import { reconcileIssuer } from './issuers.ts';
import { API_GROUP, API_ROOT } from './objects.ts';

const CONTROLLER_SELECTOR = 'app.kubernetes.io/name=cert-manager,app.kubernetes.io/component=controller';
const MAX_TIMER_MS = 2 ** 31 - 1;

type Reconcile = (context: ReconcileContext, object: KubeObject) => Promise<void>;

export interface CertManagerOptions {
  client: SimulatorClient;
  queue: WorkQueue;
  cache: ObjectCache;
  clusterCa: string;
  /** Whether a program really runs for this pod. */
  isReal(pod: Pod): boolean;
}

/** Returns the value of the controller's --cluster-resource-namespace, which its chart sets to the pod's namespace. */
function getClusterResourceNamespace(pod: Pod | undefined): string {
  if (!pod) return 'cert-manager';
  const flags = listContainers(pod).flatMap(({ args = [] }) => args);
  return /--cluster-resource-namespace=([-\w]+)/.exec(flags.join(' '))?.[1] ?? (pod.metadata.namespace as string);
}

export class CertManagerController {
  /** Watches the CRD of Certificates. Everything else is watched only while that exists. */
  readonly crdReflector: Reflector<KubeObject>;
  readonly #options: CertManagerOptions;
  /** By path, the callbacks for the object's next change, each under the path of its subscriber. */
  readonly #subscribers = new Map<string, Map<string, () => void>>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  #reflectors: Reflector<KubeObject>[] = [];

  constructor(options: CertManagerOptions) {
    const name = `certificates.${API_GROUP}`;
    const handler = { listKeys: () => [name], onUpdate: () => this.#start(), onDelete: () => this.#stop() };
    this.#options = options;
    this.crdReflector = new Reflector(options.client, CRDS_PATH, handler, { objectName: name });
  }

  #start(): void {
    if (this.#reflectors.length) return;
    this.#reflectors = [
      this.#watchCollection(`${API_ROOT}/certificates`, reconcileCertificate),
      this.#watchCollection(`${API_ROOT}/issuers`, reconcileIssuer),
      this.#watchCollection(`${API_ROOT}/clusterissuers`, reconcileIssuer),
      ...INJECTABLE_COLLECTIONS.map((path) => this.#watchCollection(path, injectCaBundle, requestsInjection)),
    ];
  }

  #stop(): void {
    for (const reflector of this.#reflectors.splice(0)) reflector.stop();
    for (const timer of this.#timers.values()) clearTimeout(timer);
    this.#timers.clear();
    this.#subscribers.clear();
  }

  #watchCollection(
    collection: string,
    reconcile: Reconcile,
    isRelevant?: (object: KubeObject) => boolean,
  ): Reflector<KubeObject> {
    const getPath = (key: string) =>
      key.includes('/')
        ? collection.replace(/\w+$/, (plural) => `namespaces/${key.replace('/', `/${plural}/`)}`)
        : `${collection}/${key}`;
    const notifySubscribers = (key: string) => {
      const path = getPath(key);
      for (const onChange of this.#subscribers.get(path)?.values() ?? []) onChange();
      this.#subscribers.delete(path);
    };
    const reflector = new Reflector<KubeObject>(this.#options.client, collection, {
      onDelete: notifySubscribers,
      onUpdate: (object) => {
        if (isRelevant?.(object) === false) return;
        this.#enqueue(getPath(getObjectKey(object)), reconcile);
        notifySubscribers(getObjectKey(object));
      },
    });
    void reflector.relist();
    return reflector;
  }

  #enqueue(path: string, reconcile: Reconcile): void {
    const { client, queue, isReal } = this.#options;
    // The query gives the job its own key. Another controller also reconciles the APIService of metrics.k8s.io.
    queue.add(`${path}?controller=cert-manager`, async (object: KubeObject) => {
      if (object.metadata.deletionTimestamp) return;
      const query = { labelSelector: CONTROLLER_SELECTOR, resourceVersion: '0' };
      const { items: pods } = await client.get<KubeList<Pod>>('/api/v1/pods', { query });
      if (!pods.some(isReal))
        await reconcile(
          this.#createContext(path, () => this.#enqueue(path, reconcile), pods[0]),
          object,
        );
    });
  }

  #createContext(path: string, requeue: () => void, controllerPod: Pod | undefined): ReconcileContext {
    const { client, cache, clusterCa } = this.#options;
    const readObject = (objectPath: string) => client.get(objectPath).catch(ignoreStatus(400, 404));
    return {
      client,
      path,
      clusterCa,
      clusterResourceNamespace: getClusterResourceNamespace(controllerPod),
      readDependency: (dependency) => {
        this.#subscribers.getOrInsertComputed(dependency, () => new Map()).set(path, requeue);
        return readObject(dependency);
      },
      readSecret: async (namespace, name) => {
        await cache.evaluate(
          (lookup) => lookup('secrets', `${namespace}/${name}`),
          ({ subscribe }) => subscribe(path, requeue),
        );
        return readObject(
          `/api/v1/namespaces/${encodeURIComponent(namespace ?? '')}/secrets/${encodeURIComponent(name)}`,
        );
      },
      requeueAt: (time) => {
        clearTimeout(this.#timers.get(path));
        this.#timers.set(path, setTimeout(requeue, Math.min(time - Date.now(), MAX_TIMER_MS)));
      },
    };
  }
}
