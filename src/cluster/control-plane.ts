import { join } from 'node:path';
import type { Settings } from '../config/schema/cluster.ts';
import { ApiClient } from '../kube/api.ts';
import { COMPONENT_ECDH_CURVE, type Connection, type HttpClient } from '../kube/http.ts';
import { Pki } from '../pki/store.ts';
import type { CertificateRequest, ComponentSpec, Endpoint } from '../spec/component.ts';
import { formatHostPort } from '../spec/placement.ts';
import type { Runtime } from '../spec/runtime.ts';
import { KubelingError, UsageError } from '../support/errors.ts';
import { APISERVER } from '../support/names.ts';
import { formatSuggestion } from '../support/suggest.ts';
import { explainFullDisk } from './disk-space.ts';
import { withClusterLock } from './lock.ts';
import { type ClusterRecord, getKubeVersion, readRecord, writeRecord } from './record.ts';

export const ADMIN_CERTIFICATE = {
  caName: 'ca',
  commonName: 'kubeling-admin',
  groups: ['system:masters'],
} satisfies CertificateRequest;

/** The client certificates that kubeling presents to components. */
export const ADMIN_CERTIFICATES: Record<string, CertificateRequest> = {
  admin: ADMIN_CERTIFICATE,
  'etcd-admin': { caName: 'etcd-ca', commonName: 'kubeling-admin' },
};

type PortSelector = Pick<Endpoint, 'port' | 'caName'>;
const API_PORT: PortSelector = { port: 'https', caName: 'ca' };

/** This process's handle on a cluster: its record, its runtime and connections to its components. */
export class ControlPlane {
  readonly directory: string;
  readonly runtime: Runtime;
  readonly pki: Pki;
  /** The reset layer's caches for this cluster. That layer creates it, and `close` disposes of it. */
  stateStore?: Disposable;
  #record: ClusterRecord;
  readonly #clients = new Map<string, { client: ApiClient; fingerprint: string | undefined }>();
  readonly #resetHooks = new Map<() => void | Promise<void>, { keepOnReset: boolean }>();

  constructor(record: ClusterRecord, directory: string, runtime: Runtime) {
    this.#record = record;
    this.directory = directory;
    this.runtime = runtime;
    this.pki = new Pki(join(directory, 'pki'), { durable: !record.ephemeral });
  }

  get record(): Readonly<ClusterRecord> {
    return this.#record;
  }

  get name(): string {
    return this.#record.name;
  }

  get id(): string {
    return this.#record.id;
  }

  get ephemeral(): boolean {
    return this.#record.ephemeral;
  }

  get settings(): Settings {
    return this.#record.settings;
  }

  get specs(): ComponentSpec[] {
    return this.#record.specs;
  }

  get kubeVersion(): string {
    return getKubeVersion(this.#record);
  }

  /** An admin kubeconfig for this cluster alone. */
  get kubeconfigPath(): string {
    return join(this.directory, 'kubeconfig');
  }

  hasComponent(component: string): boolean {
    return this.specs.some(({ name }) => name === component);
  }

  getSpec(component: string): ComponentSpec {
    const spec = this.specs.find(({ name }) => name === component);
    if (spec) return spec;
    const hint = formatSuggestion(
      component,
      this.specs.map(({ name }) => name),
    );
    throw new UsageError(`The cluster ${this.name} has no component ${component}. ${hint}`);
  }

  /** Updates the record. Call it inside `runExclusively`. */
  updateRecord(change: Partial<ClusterRecord>): void {
    const record = { ...this.#record, ...change };
    writeRecord(this.directory, record);
    this.#record = record;
  }

  /** Runs `work` under the cluster lock, after reloading the record. */
  runExclusively<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const reloadFirst = (nested: boolean) => {
      const record = nested ? this.#record : readRecord(this.directory);
      if (record?.id !== this.id) throw new KubelingError(`The cluster ${this.name} has been deleted.`);
      this.#record = record;
      if (nested) return work();
      return work().catch((error) => {
        throw explainFullDisk(this.directory, error);
      });
    };
    return withClusterLock(this.directory, reloadFirst, signal);
  }

  /** Returns an API client with admin credentials. */
  getApiClient(): Promise<ApiClient> {
    return this.#getClient(APISERVER, API_PORT);
  }

  /** Clients with different values of `poolName` share no sockets. */
  connect(component: string, selector: PortSelector, poolName?: string): Promise<HttpClient> {
    return this.#getClient(component, selector, poolName);
  }

  /** Returns the address of a component's port and kubeling's credentials for it. Default: the apiserver. */
  async getConnection(component = APISERVER, { port, caName }: PortSelector = API_PORT): Promise<Connection> {
    const address = formatHostPort(await this.runtime.getAddress(component, port));
    if (!caName) return { server: `http://${address}` };
    const identity = caName === 'etcd-ca' ? 'etcd-admin' : 'admin';
    const [ca, cert, key] = [`${caName}.crt`, `${identity}.crt`, `${identity}.key`].map((file) => this.pki.read(file));
    return { server: `https://${address}`, ca, cert, key };
  }

  /**
   * Registers a cleanup hook that runs before the next reset, or with `keepOnReset` only when the handle closes.
   * Returns a function that unregisters it.
   */
  onReset(cleanup: () => void | Promise<void>, { keepOnReset = false } = {}): () => void {
    this.#resetHooks.set(cleanup, { keepOnReset });
    return () => this.#resetHooks.delete(cleanup);
  }

  /** Runs the hooks in reverse order, even if some fail. `final` is true when the handle closes. */
  async runResetHooks({ final = false } = {}): Promise<void> {
    const failures: unknown[] = [];
    for (const [cleanup, { keepOnReset }] of [...this.#resetHooks].reverse()) {
      if (keepOnReset && !final) continue;
      this.#resetHooks.delete(cleanup);
      await (async () => cleanup())().catch((error) => failures.push(error));
    }
    if (failures.length) throw failures[0];
  }

  close(): void {
    for (const { client } of this.#clients.values()) client.close();
    this.#clients.clear();
    this.stateStore?.[Symbol.dispose]();
    this.runtime.close();
  }

  /** A client is cached while the component's fingerprint, which covers address and certificates, is unchanged. */
  async #getClient(component: string, selector: PortSelector, poolName = ''): Promise<ApiClient> {
    const key = `${component}/${selector.port}/${poolName}`;
    const fingerprint = this.#record.fingerprints[component];
    const getCachedClient = () => {
      const entry = this.#clients.get(key);
      return entry?.fingerprint === fingerprint ? entry?.client : undefined;
    };
    const known = getCachedClient();
    if (known) return known;
    // Verifying the component's name rejects another process that has bound its port.
    const connection = { ...(await this.getConnection(component, selector)), serverName: component };
    const client = getCachedClient() ?? new ApiClient({ ...connection, ecdhCurve: COMPONENT_ECDH_CURVE });
    this.#clients.set(key, { client, fingerprint });
    return client;
  }
}
