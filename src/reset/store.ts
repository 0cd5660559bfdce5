import { basename } from 'node:path';
import type { ControlPlane } from '../cluster/control-plane.ts';
import { formatCommand } from '../cluster/record.ts';
import { EtcdCache } from '../etcd/cache.ts';
import { EtcdClient } from '../etcd/client.ts';
import { GrpcChannel } from '../etcd/grpc.ts';
import { API_SERVICE_PREFIX, buildKey, CRD_PREFIX } from '../etcd/keys.ts';
import { NO_PUT_FILTER } from '../etcd/messages.ts';
import { type KeyRange, WriteTracker } from '../etcd/write-tracker.ts';
import type { HttpClient } from '../kube/http.ts';
import { type ComponentIdentities, filterSavableEntries } from '../snapshot/identity.ts';
import type { SavedState } from '../snapshot/saved-state.ts';
import { traceStep } from '../support/debug.ts';
import { WaitTimeoutError } from '../support/error-classes.ts';
import { KubelingError } from '../support/errors.ts';
import { APISERVER } from '../support/names.ts';
import { runWithTimeout } from '../support/wait.ts';
import { HeapGrowth } from './heap-growth.ts';

const CUSTOM_PREFIX_FLAG = /^--etcd-prefix=(?!\/registry\/?$)/;
const LEASE_PATH = /\/namespaces\/([^/]+)\/leases\/([^/]+)$/;

const TRACKED_RANGES: KeyRange[] = [
  // Covers autoscalers, LimitRanges and nodes, which components remember by name after their deletion.
  {
    key: buildKey('horizontalpodautoscalers'),
    rangeEnd: buildKey('minions0'),
    sentinelKey: buildKey('kubeling', 'sentinel'),
  },
  // Covers the deletions of CRDs and APIServices. Their values are large.
  {
    key: buildKey(CRD_PREFIX),
    rangeEnd: `${buildKey(API_SERVICE_PREFIX)}0`,
    sentinelKey: buildKey('apikubeling', 'sentinel'),
    filters: [NO_PUT_FILTER],
  },
];

/** What this process keeps about one cluster's etcd between operations. */
export class StateStore implements Disposable {
  readonly cache = new EtcdCache();
  readonly writeTrackers = TRACKED_RANGES.map((range) => new WriteTracker(range));
  /** The last revision at which this process saw etcd equal to a saved state. */
  readonly matchedRevisions = new WeakMap<SavedState, number>();
  apiserverHeap = new HeapGrowth();
  baseline?: { fileVersion: string | undefined; state: SavedState };
  /** False once the cluster was seeded from the bootstrap cache, or may contain other objects. */
  canCacheBootstrapObjects = true;
  #connection?: { client: HttpClient; channel: GrpcChannel };

  /** A channel is reused while `client`, and so etcd's address and certificates, stay the same. */
  getChannel(client: HttpClient): GrpcChannel {
    if (this.#connection?.client !== client) this.#connection = { client, channel: new GrpcChannel(client.connection) };
    return this.#connection.channel;
  }

  [Symbol.dispose](): void {
    for (const tracker of this.writeTrackers) tracker.close();
  }
}

export function getStateStore(controlPlane: ControlPlane): StateStore {
  controlPlane.stateStore ??= new StateStore();
  return controlPlane.stateStore as StateStore;
}

/** Access to a cluster's etcd during one operation. */
export interface StoreSession {
  controlPlane: ControlPlane;
  etcd: EtcdClient;
  cache: EtcdCache;
  components: ComponentIdentities;
  signal: AbortSignal;
}

export function getComponentIdentities({ specs }: ControlPlane): ComponentIdentities {
  // client-go's default field manager is the name of the executable.
  const managers = specs.flatMap(({ name, program, files, node }) => {
    if (node) return ['kubelet', 'kube-proxy'];
    if (Object.values(files).some((file) => 'bundle' in file)) return [name, `kubeling-${name}`];
    return [name, program.name, basename(program.binary ?? program.command ?? name)];
  });
  const leases = specs.flatMap(({ cleanupPaths = [] }) => cleanupPaths.map((path) => LEASE_PATH.exec(path)));
  return {
    managers: new Set(managers),
    leases: new Set(leases.flatMap((match) => (match ? buildKey('leases', ...match.slice(1)) : []))),
  };
}

/** Returns whether the apiserver stores its objects in kubeling's etcd, under the default prefix. */
export const hasStore = (controlPlane: ControlPlane): boolean =>
  controlPlane.hasComponent('etcd') &&
  !controlPlane.getSpec(APISERVER).args.some((flag) => CUSTOM_PREFIX_FLAG.test(flag));

/** Like `hasStore`, and no resource is stored in another etcd. */
export const storesAllResources = (controlPlane: ControlPlane): boolean =>
  hasStore(controlPlane) &&
  !controlPlane.getSpec(APISERVER).args.some((flag) => flag.startsWith('--etcd-servers-overrides'));

export function requireStore(controlPlane: ControlPlane): void {
  if (hasStore(controlPlane)) return;
  const reason = `The cluster ${controlPlane.name} stores its objects outside kubeling's etcd or its default prefix`;
  const remedy = 'Leave components.etcd enabled, and --etcd-prefix at its default.';
  throw new KubelingError(`${reason}, so it has no reset, checkpoints or snapshots. ${remedy}`);
}

export async function openSession(controlPlane: ControlPlane, signal: AbortSignal): Promise<StoreSession> {
  const store = getStateStore(controlPlane);
  const channel = store.getChannel(await controlPlane.connect('etcd', { port: 'client', caName: 'etcd-ca' }));
  const etcd = new EtcdClient(channel, signal);
  return { controlPlane, etcd, cache: store.cache, components: getComponentIdentities(controlPlane), signal };
}

/** Runs `work` on a cluster's etcd, within the cluster's timeout. */
export function withStore<T>(
  controlPlane: ControlPlane,
  { operation, signal }: { operation: string; signal?: AbortSignal },
  work: (session: StoreSession) => Promise<T>,
): Promise<T> {
  const timeoutMs = controlPlane.settings.timeout;
  const advice = `Look for a stalled component with \`${formatCommand(controlPlane.name, 'export logs DIR')}\`, then try again.`;
  const createError = () =>
    new WaitTimeoutError(`${operation} exceeded the cluster's timeout of ${timeoutMs / 1000} s. ${advice}`, timeoutMs);
  return traceStep(operation, () =>
    runWithTimeout({ timeoutMs, createError, signal }, async (signal) => work(await openSession(controlPlane, signal))),
  );
}

/** Returns the current content of the cache as a state that can be restored. */
export function toSavedState({ controlPlane, cache, components }: StoreSession): SavedState {
  const { id: clusterId, kubeVersion, settings } = controlPlane;
  const { serviceSubnet, podSubnet } = settings.networking;
  return {
    origin: { clusterId, kubeVersion, serviceSubnet, podSubnet, revision: cache.revision },
    entries: filterSavableEntries(cache.entries, components),
  };
}
