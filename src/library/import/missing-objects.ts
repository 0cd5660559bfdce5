// Adds the objects without which a controller would replace an imported pod, or could not create its successor.

import type { KubeObject } from '../../kube/objects.ts';
import { CSI_DRIVER } from '../../simulator/storage.ts';
import { ZONE_LABEL } from '../../support/simulation.ts';
import { getController, getZone, LEGACY_ZONE_LABEL, listClaimNames } from '../placement/pods.ts';
import type { Inventory } from './inventory.ts';
import { getPodSpec } from './validate.ts';

const HASH_LABEL = 'pod-template-hash';

function addReferencedObjects(inventory: Inventory): void {
  const add = (apiVersion: string, kind: string, metadata: KubeObject['metadata'], fields = {}) =>
    inventory.addMissing({ apiVersion, kind, metadata, ...fields }, 'imported objects refer to it');
  for (const name of new Set(inventory.items.values().map(({ object }) => object.metadata.namespace)))
    if (name) add('v1', 'Namespace', { name });
  const kinds = ['Pod', 'Deployment', 'ReplicaSet', 'StatefulSet', 'DaemonSet', 'Job', 'CronJob'];
  for (const object of inventory.list(...kinds)) {
    const { serviceAccountName, priorityClassName, priority, preemptionPolicy, runtimeClassName, overhead } =
      getPodSpec(object) ?? {};
    if (serviceAccountName && serviceAccountName !== 'default')
      add('v1', 'ServiceAccount', { name: serviceAccountName, namespace: object.metadata.namespace });
    // Only a pod has the values that admission copied from these classes.
    if (object.kind !== 'Pod') continue;
    if (priorityClassName && priority !== undefined)
      add('scheduling.k8s.io/v1', 'PriorityClass', { name: priorityClassName }, { value: priority, preemptionPolicy });
    if (runtimeClassName) {
      const fields = { handler: 'runc', overhead: overhead && { podFixed: overhead } };
      add('node.k8s.io/v1', 'RuntimeClass', { name: runtimeClassName }, fields);
    }
  }
}

/** A Deployment without its ReplicaSets would create a second set of pods. */
function addReplicaSets(inventory: Inventory): void {
  const podsByOwner = Map.groupBy(
    inventory.list('Pod'),
    (pod) => `${pod.metadata.namespace}/${getController(pod)?.name}`,
  );
  for (const pods of podsByOwner.values()) {
    const [pod] = pods as [KubeObject];
    const { namespace = '', labels } = pod.metadata;
    const [owner, hash] = [getController(pod), labels?.[HASH_LABEL]];
    if (owner?.kind !== 'ReplicaSet' || !hash) continue;
    const deployment = inventory.get('deployments', namespace, owner.name.slice(0, -hash.length - 1));
    if (!deployment) continue;
    const { apiVersion, kind, metadata } = deployment;
    const { selector, template } = structuredClone(deployment.spec);
    selector.matchLabels = { ...selector.matchLabels, [HASH_LABEL]: hash };
    template.metadata = { ...template.metadata, labels: { ...template.metadata?.labels, [HASH_LABEL]: hash } };
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid ?? '', controller: true }];
    const replicas = pods.filter(({ status }) => status?.phase !== 'Failed').length;
    inventory.addMissing(
      {
        apiVersion,
        kind: 'ReplicaSet',
        metadata: { name: owner.name, namespace, labels: template.metadata.labels, ownerReferences },
        spec: { replicas, selector, template },
      },
      'its Deployment and its pods are in the input',
    );
  }
}

/** A bound claim without its volume would become Lost. */
function addVolumes(inventory: Inventory): void {
  const nodeNames = new Map<string, string>();
  for (const pod of inventory.list('Pod')) {
    for (const name of pod.spec.nodeName ? listClaimNames(pod) : [])
      nodeNames.set(`${pod.metadata.namespace}/${name}`, pod.spec.nodeName);
  }
  for (const { metadata, spec, status } of inventory.list('PersistentVolumeClaim')) {
    if (!spec?.volumeName || status?.phase !== 'Bound') continue;
    const { namespace, name } = metadata;
    const { accessModes, storageClassName, volumeMode, volumeName } = spec;
    const node = accessModes?.includes('ReadWriteMany')
      ? undefined
      : inventory.get('minions', nodeNames.get(`${namespace}/${name}`) ?? '');
    const zone = node && getZone(node);
    const key = node?.metadata.labels?.[ZONE_LABEL] ? ZONE_LABEL : LEGACY_ZONE_LABEL;
    const terms = [{ matchExpressions: [{ key, operator: 'In', values: [zone] }] }];
    inventory.addMissing(
      {
        apiVersion: 'v1',
        kind: 'PersistentVolume',
        metadata: { name: volumeName },
        spec: {
          ...{ accessModes, storageClassName, volumeMode },
          capacity: status.capacity ?? spec.resources?.requests,
          claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name },
          csi: { driver: CSI_DRIVER, volumeHandle: volumeName },
          nodeAffinity: zone ? { required: { nodeSelectorTerms: terms } } : undefined,
        },
        status: { phase: 'Bound' },
      },
      `its claim is in the input. It is assumed to be ${zone ? "in the zone of the claim's pod" : 'reachable from every node'}`,
    );
  }
}

export function addMissingObjects(inventory: Inventory): void {
  addReplicaSets(inventory);
  addVolumes(inventory);
  addReferencedObjects(inventory);
}
