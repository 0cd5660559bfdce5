// The objects and tokens from which a pod's variables and files are made.
import type { ApiClient } from '../../../kube/api.ts';
import { listAndWatch } from '../../../kube/list-watch.ts';
import type { KubeObject } from '../../../kube/objects.ts';
import { logIgnoredError } from '../../../support/debug.ts';
import { KubelingError } from '../../../support/errors.ts';
import { raceAbort, sleepUnlessAborted } from '../../../support/wait.ts';

/** A kubelet renews a token after this fraction of its lifetime, and at least daily. */
const TOKEN_RENEWAL_FRACTION = 0.8;
const DAY_MS = 86_400_000;

/** A required object or key does not exist, which may change. */
export class MissingSourceError extends KubelingError {
  override name = 'MissingSourceError';
}

export interface TokenProjection {
  audience?: string;
  expirationSeconds?: number;
}

/** Watches each object from its first use until `signal` aborts. */
export class PodSources {
  readonly pod: KubeObject;
  onChange: () => void = () => {};
  readonly #api: ApiClient;
  readonly #signal: AbortSignal;
  readonly #root: string;
  readonly #objects = new Map<string, Promise<KubeObject | undefined>>();
  readonly #tokens = new Map<string, Promise<string>>();

  constructor(api: ApiClient, pod: KubeObject, signal: AbortSignal) {
    this.pod = pod;
    this.#api = api;
    this.#signal = signal;
    this.#root = `/api/v1/namespaces/${pod.metadata.namespace}`;
  }

  async getCurrentPod(): Promise<KubeObject> {
    return (await this.#getObject('pods', this.pod.metadata.name)) ?? this.pod;
  }

  getNode(): Promise<KubeObject> {
    return this.#api.get(`/api/v1/nodes/${this.pod.spec.nodeName}`);
  }

  /** Returns the values of a Secret or a ConfigMap by key. */
  async readData(resource: 'secrets' | 'configmaps', name: string, isOptional = false): Promise<Map<string, Buffer>> {
    const object = await this.#getObject(resource, name);
    if (!object && !isOptional) throw new MissingSourceError(`${resource}/${name} does not exist`);
    const decode = (values: Record<string, string> = {}, encoding: BufferEncoding) =>
      Object.entries(values).map(([key, value]) => [key, Buffer.from(value, encoding)] as const);
    return new Map([
      ...decode(object?.data, resource === 'secrets' ? 'base64' : 'utf8'),
      ...decode(object?.binaryData, 'base64'),
    ]);
  }

  /** Returns a token of the pod's service account that is bound to the pod. */
  getToken({ audience, expirationSeconds = 3600 }: TokenProjection): Promise<string> {
    const key = `${audience}/${expirationSeconds}`;
    const { metadata, spec } = this.pod;
    const requestToken = async () => {
      const { status } = await this.#api.post(`${this.#root}/serviceaccounts/${spec.serviceAccountName}/token`, {
        spec: {
          audiences: audience ? [audience] : undefined,
          expirationSeconds,
          boundObjectRef: { apiVersion: 'v1', kind: 'Pod', name: metadata.name, uid: metadata.uid },
        },
      });
      const renewalMs = Math.min(expirationSeconds * 1000 * TOKEN_RENEWAL_FRACTION, DAY_MS);
      void sleepUnlessAborted(renewalMs, this.#signal).then(
        (isDue) => isDue && this.#tokens.delete(key) && this.onChange(),
      );
      return status.token as string;
    };
    return this.#tokens.getOrInsertComputed(key, () =>
      requestToken().catch((error) => {
        this.#tokens.delete(key);
        throw error;
      }),
    );
  }

  #getObject(resource: string, name: string): Promise<KubeObject | undefined> {
    const key = `${resource}/${name}`;
    return this.#objects.getOrInsertComputed(key, () => {
      const listed = Promise.withResolvers<KubeObject | undefined>();
      const setObject = (object: KubeObject | undefined) => {
        listed.resolve(object);
        this.#objects.set(key, Promise.resolve(object));
        this.onChange();
      };
      void listAndWatch<KubeObject>(
        this.#api,
        `${this.#root}/${resource}`,
        {
          onList: ({ items }) => setObject(items[0]),
          onEvent: ({ type, object }) => type === 'BOOKMARK' || setObject(type === 'DELETED' ? undefined : object),
          onError: logIgnoredError(`Watching ${key}`),
        },
        { query: { fieldSelector: `metadata.name=${name}` }, signal: this.#signal },
      );
      return raceAbort(listed.promise, this.#signal);
    });
  }
}
