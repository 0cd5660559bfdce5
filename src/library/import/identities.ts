// Gives each object the metadata of a stored one, and makes every reference by UID resolve.
import { randomUUID } from 'node:crypto';
import { parseObjectName } from '../../etcd/keys.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { summarizeObject } from '../../snapshot/stored-object.ts';
import { ABSENT_OWNER_ANNOTATION } from '../placement/pods.ts';
import type { Inventory } from './inventory.ts';

function completeMetadata({ items, stored, recorder }: Inventory): void {
  const now = Temporal.Now.instant().toString({ smallestUnit: 'second' });
  const uids = new Set<string>();
  for (const { key, object } of items.values()) {
    const { metadata } = object;
    const replaced = stored.get(key);
    // Watchers do not expect an update to change the UID, and the garbage collector needs UIDs to be unique.
    if (replaced) metadata.uid = summarizeObject(replaced).uid;
    if (!metadata.uid || uids.has(metadata.uid)) metadata.uid = randomUUID();
    if (replaced) recorder.addNote('changed', object, "it replaces the cluster's object of that name");
    uids.add(metadata.uid);
    metadata.creationTimestamp ??= now;
    if (object.spec?.template) metadata.generation ??= object.status?.observedGeneration ?? 1;
    if (metadata.deletionTimestamp) recorder.addNote('changed', object, 'its deletion is cancelled');
    for (const field of ['resourceVersion', 'selfLink', 'deletionTimestamp', 'deletionGracePeriodSeconds'])
      Reflect.set(metadata, field, undefined);
  }
}

/** The garbage collector would delete an object whose owner is absent, so that reference becomes an annotation. */
function resolveOwners({ items, stored, recorder }: Inventory): void {
  const formatKey = (kind: string, namespace: string | undefined, name: string) => `${kind}/${namespace ?? ''}/${name}`;
  const objects = [...items.values()].map(({ object }) => object);
  const uidsByName = new Map(
    objects.map(({ kind, metadata }) => [formatKey(kind, metadata.namespace, metadata.name), metadata.uid]),
  );
  const storedUids = new Set(
    stored.entries().map(([key, entry]) => `${parseObjectName(key).name}/${summarizeObject(entry).uid}`),
  );
  for (const object of objects) {
    const { metadata } = object;
    metadata.ownerReferences = metadata.ownerReferences?.flatMap((reference) => {
      const { kind, name, controller } = reference;
      if (storedUids.has(`${name}/${reference.uid}`)) return reference;
      const uid =
        uidsByName.get(formatKey(kind, metadata.namespace, name)) ?? uidsByName.get(formatKey(kind, undefined, name));
      if (uid) return { ...reference, uid };
      if (controller) metadata.annotations = { ...metadata.annotations, [ABSENT_OWNER_ANNOTATION]: `${kind}/${name}` };
      recorder.addNote('changed', object, `the reference to its owner is removed, since that ${kind} is absent`);
      return [];
    });
  }
}

export function assignIdentities(inventory: Inventory): void {
  completeMetadata(inventory);
  resolveOwners(inventory);
  for (const { metadata, spec } of inventory.list('PersistentVolume')) {
    const claim = inventory.get('persistentvolumeclaims', spec?.claimRef?.namespace, spec?.claimRef?.name);
    if (claim?.spec?.volumeName === metadata.name) spec.claimRef.uid = claim?.metadata.uid;
  }
}

/** Updates the owner references of `objects` after the API has assigned new UIDs. */
export function replaceOwnerUids(objects: KubeObject[], newUids: Map<string | undefined, string | undefined>): void {
  for (const { metadata } of objects)
    for (const reference of metadata.ownerReferences ?? []) reference.uid = newUids.get(reference.uid) ?? reference.uid;
}
