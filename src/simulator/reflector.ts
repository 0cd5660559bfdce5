import { type ApiClient, hasStatus, ignoreStatus } from '../kube/api.ts';
import { listAndWatch } from '../kube/list-watch.ts';
import { logFailure } from './log.ts';
import { getObjectKey, type Stored } from './objects.ts';

export interface EventHandler<T> {
  onUpdate(object: T): void;
  /** A handler with state implements both of these, so that a relist can report the deletions that it missed. */
  listKeys?(): Iterable<string>;
  onDelete?(key: string): void;
}

export interface ReflectorOptions {
  fieldSelector?: string;
  /** Selects only the object of this name. */
  objectName?: string;
}

/** Passes the objects of a collection, and their changes, to a handler. */
export class Reflector<T extends Stored> {
  readonly #api: ApiClient;
  readonly #path: string;
  readonly #handler: EventHandler<T>;
  readonly #options: ReflectorOptions;
  #controller?: AbortController;
  #pendingList?: PromiseWithResolvers<void>;
  /** The handler has received every change up to this revision. */
  #revision = 0;
  /** The resourceVersion of the object that the handler received last, or undefined after a deletion. */
  #objectVersion: string | undefined;

  constructor(api: ApiClient, path: string, handler: EventHandler<T>, options: ReflectorOptions = {}) {
    this.#api = api;
    this.#path = path;
    this.#handler = handler;
    this.#options = options;
  }

  /** Resolves when no list is in progress. */
  async waitUntilSynced(): Promise<void> {
    await this.#pendingList?.promise;
  }

  /**
   * Resolves when the handler has received every earlier write. `lastWriteRevision` is that of the resource's last one,
   * if known. It avoids a list where it can: that needs a new watch, and up to 100 ms for etcd's progress notification.
   */
  async catchUp(lastWriteRevision = Number.POSITIVE_INFINITY): Promise<void> {
    const isCurrent = this.#revision > 0 && (this.#revision >= lastWriteRevision || (await this.#hasCurrentObject()));
    await (isCurrent ? this.waitUntilSynced() : this.relist());
  }

  /** Restarts with a consistent list. */
  relist(): Promise<void> {
    const { objectName, fieldSelector = objectName && `metadata.name=${objectName}` } = this.#options;
    this.#controller?.abort();
    this.#controller = new AbortController();
    this.#pendingList ??= Promise.withResolvers();
    let unlistedKeys = new Set<string>();
    void listAndWatch<T>(
      this.#api,
      this.#path,
      {
        onPage: (items, isFirst) => {
          this.#pendingList ??= Promise.withResolvers();
          if (isFirst) unlistedKeys = new Set(this.#handler.listKeys?.());
          for (const item of items) {
            unlistedKeys.delete(getObjectKey(item));
            this.#handleUpdate(item);
          }
        },
        onList: ({ metadata }) => {
          for (const key of unlistedKeys) this.#handleDelete(key);
          this.#revision = Number(metadata.resourceVersion);
          unlistedKeys.clear();
          this.#finishList();
        },
        onEvent: ({ type, object }) => {
          if (type === 'DELETED') this.#handleDelete(getObjectKey(object));
          else if (type !== 'BOOKMARK') this.#handleUpdate(object);
          this.#revision = Number(object.metadata.resourceVersion);
        },
        onError: (error) => {
          // The API is disabled, so the collection is empty.
          if (hasStatus(error, 404)) this.#finishList();
          else logFailure(`watch ${this.#path}`, error);
        },
      },
      { query: { fieldSelector }, signal: this.#controller.signal },
    );
    return this.#pendingList.promise;
  }

  stop(): void {
    this.#controller?.abort();
  }

  /** A GET reads from etcd. After an error, the list that follows retries. */
  async #hasCurrentObject(): Promise<boolean> {
    const { objectName } = this.#options;
    if (!objectName) return false;
    try {
      const object = await this.#api.get<T>(`${this.#path}/${objectName}`).catch(ignoreStatus(404));
      return object?.metadata.resourceVersion === this.#objectVersion;
    } catch (error) {
      logFailure(`get ${objectName} of ${this.#path}`, error);
      return false;
    }
  }

  #handleDelete(key: string): void {
    this.#objectVersion = undefined;
    this.#handler.onDelete?.(key);
  }

  #finishList(): void {
    this.#pendingList?.resolve();
    this.#pendingList = undefined;
  }

  /** An error for one object must not block the others. */
  #handleUpdate(object: T): void {
    this.#objectVersion = object.metadata.resourceVersion;
    try {
      this.#handler.onUpdate(object);
    } catch (error) {
      logFailure(`handle ${getObjectKey(object)} of ${this.#path}`, error);
    }
  }
}
