import { ApiClient, ApiError, type CallOptions } from '../kube/api.ts';

/** The user agent, from which the apiserver derives the field manager of every write but an apply. */
export const FIELD_MANAGER = 'kubeling-simulator';

export const PODS_PATH = '/api/v1/pods';

const MANAGED_FIELDS_START = ',"managedFields":[';
const METADATA_END = '},"spec":{';

/**
 * Removes the last field of a pod's metadata from compact JSON. Neither delimiter can occur in a string, where quotes are
 * escaped, and the keys inside the field have a prefix such as `f:`.
 */
export function omitManagedFields(json: string): string {
  const start = json.indexOf(MANAGED_FIELDS_START);
  const end = json.indexOf(METADATA_END);
  return start > 0 && start < end && json.startsWith('}]', end - 2) ? json.slice(0, start) + json.slice(end) : json;
}

/** An API client that counts its writes. */
export class SimulatorClient extends ApiClient {
  /** By resource, such as `pods/status`. */
  readonly writeCounts = new Map<string, number>();

  /** A write whose response is discarded. It accepts protobuf, which the apiserver encodes fastest. */
  async write(resource: string, method: string, path: string, body: object): Promise<void> {
    this.#countWrite(resource);
    const response = await this.send(method, `${path}?fieldValidation=Ignore`, {
      body: JSON.stringify(body),
      headers: { accept: 'application/vnd.kubernetes.protobuf', 'content-type': 'application/json' },
    });
    if (response.status < 300) return;
    const readable = response.body.toString('latin1').match(/[ -~]{12,}/g) ?? [];
    throw new ApiError({ code: response.status, message: `HTTP ${response.status} ${readable.join(' ')}` });
  }

  /** A write that returns the stored object. */
  save<T>(resource: string, method: 'POST' | 'PUT', path: string, body: object, options?: CallOptions): Promise<T> {
    this.#countWrite(resource);
    return this.call(method, path, body, { ...options, query: { fieldValidation: 'Ignore' } });
  }

  async apply(resource: string, path: string, body: object): Promise<void> {
    this.#countWrite(resource);
    await this.patch(path, 'apply', body, { query: { fieldManager: FIELD_MANAGER } });
  }

  async merge(resource: string, path: string, patch: object): Promise<void> {
    this.#countWrite(resource);
    await this.patch(path, 'merge', patch);
  }

  /** A pod's managed fields are a third of its JSON, and their unique keys make V8 create hidden classes for each pod. */
  protected override filterWatchLine(line: string, path: string): string {
    return path === PODS_PATH ? omitManagedFields(line) : line;
  }

  #countWrite(resource: string): void {
    this.writeCounts.set(resource, (this.writeCounts.get(resource) ?? 0) + 1);
  }
}
