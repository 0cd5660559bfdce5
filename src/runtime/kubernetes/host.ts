import { ApiClient, ApiError, type CallOptions, ignoreStatus } from '../../kube/api.ts';
import type { KubeList, KubeObject } from '../../kube/objects.ts';
import { getErrorMessage, indentLines, KubelingError } from '../../support/errors.ts';
import { runWithTimeout } from '../../support/wait.ts';
import type { HostLogin } from './login.ts';
import { getRootName, LABELS } from './names.ts';

const RESOURCES = {
  ConfigMap: ['v1', 'configmaps'],
  Secret: ['v1', 'secrets'],
  Service: ['v1', 'services'],
  PersistentVolumeClaim: ['v1', 'persistentvolumeclaims'],
  Pod: ['v1', 'pods'],
  Event: ['v1', 'events'],
  Deployment: ['apps/v1', 'deployments'],
  StatefulSet: ['apps/v1', 'statefulsets'],
} as const;

export type Kind = keyof typeof RESOURCES;

/** An object of the cluster, without its API version, labels and owner. */
export interface ObjectTemplate {
  kind: Kind;
  metadata: { name: string; labels?: Record<string, string>; annotations?: Record<string, string> };
  [field: string]: unknown;
}

const REQUEST_MS = 30_000;

/** The host cluster's API client. Every request has a timeout, and every error names the host. */
class HostApi extends ApiClient {
  readonly #label: string;

  constructor({ choice, credentials }: HostLogin) {
    super({ server: choice.server }, { credentials });
    this.#label = `${choice.server} (context ${choice.context} of ${choice.kubeconfig})`;
  }

  override async call<T>(method: string, getPath: string, body: unknown, options: CallOptions = {}): Promise<T> {
    const createError = () => new Error(`It did not answer within ${REQUEST_MS / 1000} s.`);
    try {
      return await runWithTimeout({ timeoutMs: REQUEST_MS, createError, signal: options.signal }, (signal) =>
        super.call<T>(method, getPath, body, { ...options, signal }),
      );
    } catch (cause) {
      if (options.signal?.aborted) throw cause;
      const detail = indentLines(getErrorMessage(cause));
      if (cause instanceof ApiError) {
        const advice = cause.status === 401 ? 'Renew its credentials.' : "Put that right, or ask the host's owner to.";
        cause.message = `The host ${this.#label} refused a request.\n${detail}\n${advice}`;
      }
      if (cause instanceof KubelingError) throw cause;
      throw new KubelingError(`Cannot reach the host ${this.#label}.\n${detail}\nCheck that kubectl can reach it.`, {
        cause,
      });
    }
  }
}

/** One cluster's objects in the host's namespace. */
export class HostClient {
  readonly login: HostLogin;
  readonly id: string;
  readonly api: ApiClient;

  constructor(login: HostLogin, id: string) {
    this.login = login;
    this.id = id;
    this.api = new HostApi(login);
  }

  getPath(kind: Kind, name?: string): string {
    const [version, plural] = RESOURCES[kind];
    const group = version === 'v1' ? '/api/v1' : `/apis/${version}`;
    return `${group}/namespaces/${this.login.choice.namespace}/${plural}${name ? `/${name}` : ''}`;
  }

  find<T = KubeObject>(kind: Kind, name: string, signal?: AbortSignal): Promise<T | undefined> {
    return this.api.get<T>(this.getPath(kind, name), { signal }).catch(ignoreStatus(404));
  }

  /** Lists this cluster's objects of one kind. Excludes other objects to which its labels were copied. */
  async list(kind: Kind, component?: string): Promise<KubeObject[]> {
    const labelSelector = `${LABELS.id}=${this.id}${component ? `,${LABELS.component}=${component}` : ''}`;
    const { items } = await this.api.get<KubeList>(this.getPath(kind), { query: { labelSelector } });
    return items.filter(({ metadata }) => metadata.name.includes(getRootName(this.id)) && metadata.ownerReferences);
  }

  /** Creates or updates an object, labelled like the root object and owned by it. */
  apply(root: KubeObject, template: ObjectTemplate, signal: AbortSignal): Promise<KubeObject> {
    const metadata = addOwnerMetadata(root, template.metadata);
    const object = { ...template, apiVersion: RESOURCES[template.kind][0], metadata };
    return this.api.patch(this.getPath(template.kind, metadata.name), 'apply', object, { signal });
  }

  async delete(kind: Kind, name: string, options: object = {}): Promise<void> {
    await this.api
      .delete(this.getPath(kind, name), { propagationPolicy: 'Background', ...options })
      .catch(ignoreStatus(404));
  }

  /** The host's events about an object, newest first. */
  async listEvents(uid: string | undefined): Promise<KubeObject[]> {
    const query = { fieldSelector: `involvedObject.uid=${uid}` };
    const { items } = await this.api.get<KubeList>(this.getPath('Event'), { query });
    return items.sort((a, b) => getLastEventTime(b) - getLastEventTime(a));
  }
}

export function addOwnerMetadata(
  { metadata: { name, uid, labels } }: KubeObject,
  metadata: ObjectTemplate['metadata'],
) {
  return {
    ...metadata,
    labels: { ...labels, ...metadata.labels },
    ownerReferences: [{ apiVersion: 'v1', kind: 'ConfigMap', name, uid }],
  };
}

export const getLastEventTime = (event: KubeObject): number =>
  Date.parse(event.series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime);
