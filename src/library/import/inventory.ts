import { randomUUID } from 'node:crypto';
import { buildKey, getBuiltInPrefix } from '../../etcd/keys.ts';
import type { EtcdState } from '../../etcd/state.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { Resource } from '../../kube/resources.ts';
import type { ImportRecorder } from './report.ts';
import { buildStorageKey, type ImportItem } from './select.ts';

/** The objects to import, and those that the cluster has. */
export class Inventory {
  readonly items: Map<string, ImportItem>;
  readonly stored: EtcdState;
  readonly recorder: ImportRecorder;
  readonly #served: Resource[];

  constructor(items: ImportItem[], stored: EtcdState, served: Resource[], recorder: ImportRecorder) {
    this.items = new Map(items.map((item) => [item.key, item]));
    this.stored = stored;
    this.recorder = recorder;
    this.#served = served;
  }

  /** Returns the objects to import of built-in kinds. */
  list(...kinds: string[]): KubeObject[] {
    return this.items
      .values()
      .filter(({ object, isCustom }) => !isCustom && kinds.includes(object.kind))
      .map(({ object }) => object)
      .toArray();
  }

  /** Returns an object to import, by its resource prefix, namespace and name. */
  get(prefix: string, ...names: string[]): KubeObject | undefined {
    return this.items.get(buildKey(prefix, ...names))?.object;
  }

  /** Returns whether the input or the cluster has the object. */
  has(prefix: string, ...names: string[]): boolean {
    const key = buildKey(prefix, ...names);
    return this.items.has(key) || this.stored.has(key);
  }

  /** Adds a built-in object that the input refers to, unless it exists. */
  addMissing(object: KubeObject, reason: string): void {
    const resource = this.#served.find(
      ({ apiVersion, kind }) => apiVersion === object.apiVersion && kind === object.kind,
    );
    const key = resource && buildStorageKey(getBuiltInPrefix(resource.plural), object);
    if (!key || this.items.has(key) || this.stored.has(key)) return;
    object.metadata.uid ??= randomUUID();
    this.items.set(key, { key, object, resource, isCustom: false });
    this.recorder.addNote('added', object, reason);
  }

  skipPod(pod: KubeObject, reason: string): void {
    this.items.delete(buildStorageKey('pods', pod));
    this.recorder.addNote('skipped', pod, reason);
  }
}
