import pLimit from 'p-limit';
import type { MetricFamily } from '../kube/exposition.ts';
import { collectGarbage } from '../kube/garbage.ts';
import {
  API_SERVICES_PATH,
  METRICS_API_SERVICE,
  NODES_PATH,
  type NodesRequest,
  RULES_CONFIG_MAP,
  type SimulatorConfig,
  SYSTEM_CONFIG_MAPS,
} from '../support/simulation.ts';
import { waitUntil } from '../support/wait.ts';
import { Authenticator, type Credentials } from './authenticator.ts';
import { CertManagerController } from './cert-manager/controller.ts';
import { CERT_MANAGER_WEBHOOK } from './cert-manager/webhook.ts';
import { PODS_PATH, type SimulatorClient } from './client.ts';
import { EventRecorder } from './events.ts';
import { Gateway } from './gateway/gateway.ts';
import { createRoutes } from './gateway/routes.ts';
import type { KeyPair } from './gateway/serving-certificate.ts';
import { reconcileGroups } from './groups.ts';
import { LeaseRenewer } from './leases.ts';
import { getCollectionPath, LoadBalancerController } from './load-balancers.ts';
import { logFailure, logMessage } from './log.ts';
import { NodeImageReporter } from './node-images.ts';
import { NodeController } from './nodes.ts';
import { ObjectCache } from './object-cache.ts';
import type { Pod, Stored } from './objects.ts';
import { PodController } from './pods.ts';
import { WorkQueue } from './queue.ts';
import { Reflector } from './reflector.ts';
import { MetricsRegistrar } from './registration.ts';
import { ReplacementRegistry } from './replacements/registry.ts';
import { RuleStore } from './rules.ts';
import {
  CLAIMS_PATH,
  CSI_DRIVER,
  createClaimHandler,
  createDefaultClass,
  createVolumeHandler,
  VOLUMES_PATH,
} from './storage.ts';

/** The client that requested a pause may exit before it ends the pause. */
const MAX_PAUSE_MS = 30_000;
/** Later than a first short test, which the collection would slow. */
const GARBAGE_COLLECTION_DELAY_MS = 5000;
/** The first release that serves Ingresses in networking.k8s.io/v1. */
const INGRESS_MINOR_VERSION = 19;

interface SimulatorOptions {
  credentials: Credentials;
  recordsNormalEvents: boolean;
  simulatesCertManager: boolean;
}

/** Creates the controllers of the simulator, and coordinates them. */
export class Simulator {
  readonly client: SimulatorClient;
  readonly config: SimulatorConfig;
  readonly queue: WorkQueue;
  readonly nodes: NodeController;
  readonly pods: PodController;
  readonly rules: RuleStore;
  readonly authenticator: Authenticator;
  readonly metricsRegistrar: MetricsRegistrar;
  readonly gateway: Gateway;
  readonly replacements = new ReplacementRegistry(this);
  readonly gatewayCa: KeyPair;
  readonly #cache: ObjectCache;
  readonly #recorder: EventRecorder;
  readonly #images: NodeImageReporter | undefined;
  /** By resource name. */
  readonly #reflectors: Map<string, Pick<Reflector<Stored>, 'catchUp' | 'waitUntilSynced'>>;
  readonly #runExclusively = pLimit(1);
  #pauseTimer?: NodeJS.Timeout;
  #pauseCount = 0;

  constructor(
    client: SimulatorClient,
    config: SimulatorConfig,
    { credentials, recordsNormalEvents, simulatesCertManager }: SimulatorOptions,
  ) {
    const { provisioners = [], loadBalancers = true } = config;
    const minorVersion = Number(config.kubeVersion.split('.')[1]);
    const queue = new WorkQueue(client);
    const leases = new LeaseRenewer(client, config.gracePeriodMs);
    const onChange = (name: string) => {
      const node = this.nodes.getSimulated(name);
      leases.updateNode(name, node);
      if (node) this.pods.enqueueNodePods(name);
    };
    this.client = client;
    this.config = config;
    this.queue = queue;
    this.authenticator = new Authenticator(credentials);
    this.metricsRegistrar = new MetricsRegistrar(client, queue, config, credentials.ca);
    this.gatewayCa = { cert: credentials.gatewayCaCert, key: credentials.gatewayCaKey };
    this.gateway = new Gateway(this, createRoutes(this, simulatesCertManager ? [CERT_MANAGER_WEBHOOK] : []));
    this.#cache = new ObjectCache(client);
    this.#recorder = new EventRecorder(client, recordsNormalEvents);
    this.#images = config.nodeImages ? new NodeImageReporter(client, queue) : undefined;
    this.rules = new RuleStore(client, queue, config.podRules, () => void podReflector.relist());
    this.nodes = new NodeController({ client, queue, config, onChange });
    this.pods = new PodController({
      client,
      queue,
      cache: this.#cache,
      recorder: this.#recorder,
      images: this.#images,
      nodes: this.nodes,
      rules: this.rules,
      replacements: this.replacements,
      minorVersion,
      csiDrivers: new Set([CSI_DRIVER, ...provisioners]),
      waitUntilSynced: (): Promise<void> => podReflector.waitUntilSynced(),
    });
    const podReflector = new Reflector(client, PODS_PATH, this.pods, { fieldSelector: 'spec.nodeName!=' });
    const storage = { client, queue, nodes: this.nodes, provisioners };
    this.#reflectors = new Map(
      Object.entries({
        pods: podReflector,
        nodes: new Reflector(client, NODES_PATH, this.nodes),
        configmaps: new Reflector(client, SYSTEM_CONFIG_MAPS, this.rules, {
          objectName: RULES_CONFIG_MAP,
        }),
        apiservices: new Reflector(client, API_SERVICES_PATH, this.metricsRegistrar, {
          objectName: METRICS_API_SERVICE,
        }),
        persistentvolumeclaims: new Reflector(client, CLAIMS_PATH, createClaimHandler(storage)),
        persistentvolumes: new Reflector(client, VOLUMES_PATH, createVolumeHandler(storage)),
      }),
    );
    if (simulatesCertManager) {
      const isReal = (pod: Pod) =>
        this.nodes.records.get(pod.spec.nodeName)?.isSimulated === false || !!this.replacements.find(pod);
      const certManager = new CertManagerController({
        client,
        queue,
        cache: this.#cache,
        clusterCa: credentials.ca,
        isReal,
      });
      this.#reflectors.set('customresourcedefinitions', certManager.crdReflector);
    }
    if (!loadBalancers) return;
    const controller = new LoadBalancerController(client, queue, this.#cache, config.networking);
    for (const resource of ['services', 'ingresses'] as const) {
      if (resource === 'ingresses' && minorVersion < INGRESS_MINOR_VERSION) continue;
      this.#reflectors.set(
        resource,
        new Reflector(client, getCollectionPath(resource), controller.createHandler(resource)),
      );
    }
  }

  /** Resolves when the simulator is ready. It retries, because the apiserver may still be starting. */
  async start(): Promise<void> {
    const retryForever = (operation: string, attempt: () => Promise<void>) =>
      waitUntil(
        () =>
          attempt().then(
            () => true,
            (error) => logFailure(operation, error),
          ),
        { signal: new AbortController().signal, intervalMs: 20 },
      );
    await Promise.all([
      this.resync(),
      retryForever('register metrics.k8s.io', () => this.metricsRegistrar.register()),
      this.config.defaultStorageClass &&
        retryForever('create the StorageClass', () => createDefaultClass(this.client, this.config.hasRealNodes)),
    ]);
    logMessage('The simulator is ready.');
    // Go returns the garbage of the apiserver's start to the system only after the second collection that follows it.
    setTimeout(() => collectGarbage(this.client).then(() => collectGarbage(this.client)), GARBAGE_COLLECTION_DELAY_MS);
  }

  /** Stops writing until the next `resync`. */
  async pause(): Promise<void> {
    this.#pauseCount++;
    clearTimeout(this.#pauseTimer);
    this.#pauseTimer = setTimeout(() => this.#resume(), MAX_PAUSE_MS);
    await Promise.all([this.queue.pause(), this.#recorder.queue.pause()]);
    // Their pods are about to be reverted, so they must not be written even if the pause ends early.
    this.#recorder.queue.clear();
  }

  /** After a restore: drops the state and the pending writes that do not follow from the stored objects. */
  reset(): void {
    this.#recorder.reset();
    this.#images?.reset();
    this.rules.reset();
    this.pods.reset();
    this.#cache.clear();
    this.gateway.closePodTunnels();
  }

  /**
   * Catches up with these resources, or all, and resolves when the resulting writes are complete. `lastWriteRevisions`
   * has the revision of the last write to a resource, where the caller knows it.
   */
  async resync(resources?: string[], lastWriteRevisions: Record<string, number> = {}): Promise<void> {
    const pauseCount = this.#pauseCount;
    const syncResource = (name: string) => {
      const reflector = this.#reflectors.get(name);
      return resources?.includes(name) === false
        ? reflector?.waitUntilSynced()
        : reflector?.catchUp(lastWriteRevisions[name]);
    };
    const podDependencies = ['nodes', 'configmaps'];
    const others = [...this.#reflectors.keys()].filter((name) => name !== 'pods' && !podDependencies.includes(name));
    await Promise.all([
      Promise.all(podDependencies.map(syncResource)).then(() => syncResource('pods')),
      ...others.map(syncResource),
    ]);
    // A later pause belongs to the next restore, whose half-reverted objects must get no writes.
    if (pauseCount !== this.#pauseCount) return;
    // Only now is every address in use known.
    this.#resume();
    await this.queue.waitUntilIdle();
    await this.#recorder.queue.waitUntilIdle();
  }

  reconcileNodeGroups(request: NodesRequest, signal: AbortSignal): Promise<string[]> {
    return this.#runExclusively(async () => {
      await this.resync(['nodes']);
      return reconcileGroups(this, request, signal);
    });
  }

  collectMetrics(): MetricFamily[] {
    const podCounts = new Map(['Pending', 'Running', 'Succeeded', 'Failed'].map((phase) => [phase, 0]));
    for (const { nodeName, phase } of this.pods.listRecords()) {
      if (this.nodes.getSimulated(nodeName)) podCounts.set(phase, (podCounts.get(phase) ?? 0) + 1);
    }
    return [
      {
        name: 'kubeling_simulator_pods',
        help: 'Pods on simulated nodes.',
        type: 'gauge',
        samples: [...podCounts].map(([phase, value]) => ({ labels: { phase }, value })),
      },
      {
        name: 'kubeling_simulator_nodes',
        help: 'Simulated nodes.',
        type: 'gauge',
        samples: [{ value: [...this.nodes.records.values()].filter(({ isSimulated }) => isSimulated).length }],
      },
      {
        name: 'kubeling_simulator_jobs',
        help: 'Objects that are queued or being reconciled.',
        type: 'gauge',
        samples: [{ value: this.queue.size }],
      },
      {
        name: 'kubeling_simulator_writes_total',
        help: 'Writes sent to the apiserver.',
        type: 'counter',
        samples: [...this.client.writeCounts].map(([resource, value]) => ({ labels: { resource }, value })),
      },
    ];
  }

  #resume(): void {
    clearTimeout(this.#pauseTimer);
    this.queue.resume();
    this.#recorder.queue.resume();
  }
}
