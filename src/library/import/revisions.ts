// A StatefulSet or DaemonSet replaces its pods unless a ControllerRevision has their hash and, byte for byte, its template
// (`getPatch` in pkg/controller/statefulset and pkg/controller/daemon). Dumps often omit the revisions, and the bytes
// depend on the Kubernetes version, so each current revision is rebuilt from the template that this apiserver serves.
import { randomUUID } from 'node:crypto';
import type { EtcdEntry } from '../../etcd/state.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { encodeJson } from '../../snapshot/stored-object.ts';
import { toUnicodeEscape } from '../../support/escape.ts';
import { isRecord } from '../../support/records.ts';
import { getController } from '../placement/pods.ts';
import type { Inventory } from './inventory.ts';
import { buildStorageKey } from './select.ts';

const HASH_LABEL = 'controller-revision-hash';
const GENERATION_ANNOTATION = 'deprecated.daemonset.template.generation';

/** Serializes as Go's encoding/json does a map: sorted keys, and escaped HTML characters. */
export function stringifyLikeGo(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(stringifyLikeGo).join(',')}]`;
  if (!isRecord(value)) return JSON.stringify(value).replace(/[<>&\u2028\u2029]/g, toUnicodeEscape);
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${stringifyLikeGo(key)}:${stringifyLikeGo(value[key])}`).join(',')}}`;
}

function selectCurrentHash(workload: KubeObject, pods: KubeObject[], latest: KubeObject | undefined): string {
  const { kind, metadata, status } = workload;
  const getHash = (object?: KubeObject) => object?.metadata.labels?.[HASH_LABEL];
  if (kind === 'StatefulSet') return status?.updateRevision ?? getHash(pods[0]) ?? `${metadata.name}-imported`;
  const generation = metadata.annotations?.[GENERATION_ANNOTATION];
  const current = pods.find((pod) => pod.metadata.labels?.['pod-template-generation'] === generation);
  return getHash(latest) ?? getHash(current ?? pods[0]) ?? 'imported';
}

/** Returns the current revision of each workload that has pods, by the workload's UID. Its `data` is still missing. */
export function planRevisions(inventory: Inventory): Map<string | undefined, KubeObject> {
  const groupByOwner = (kind: string) => Map.groupBy(inventory.list(kind), (object) => getController(object)?.uid);
  const [podsByOwner, revisionsByOwner] = [groupByOwner('Pod'), groupByOwner('ControllerRevision')];
  const planned = new Map<string | undefined, KubeObject>();
  for (const workload of inventory.list('StatefulSet', 'DaemonSet')) {
    const { apiVersion, kind, metadata, spec } = workload;
    const pods = podsByOwner.get(metadata.uid);
    if (!pods) continue;
    const latest = revisionsByOwner.get(metadata.uid)?.sort((left, right) => right.revision - left.revision)[0];
    const hash = selectCurrentHash(workload, pods, latest);
    for (const pod of pods) pod.metadata.labels = { [HASH_LABEL]: hash, ...pod.metadata.labels };
    const { namespace = '', uid = '' } = metadata;
    const name = kind === 'StatefulSet' ? hash : `${metadata.name}-${hash}`;
    inventory.addMissing(
      {
        apiVersion,
        kind: 'ControllerRevision',
        metadata: {
          ...{ name, namespace, uid: randomUUID(), creationTimestamp: metadata.creationTimestamp },
          labels: { ...spec.template.metadata?.labels, ...(kind === 'DaemonSet' && { [HASH_LABEL]: hash }) },
          ownerReferences: [{ apiVersion, kind, name: metadata.name, uid, controller: true }],
        },
        revision: (latest?.revision ?? 0) + 1,
      },
      'without it the controller would replace the pods',
    );
    const revision = inventory.get('controllerrevisions', namespace, name);
    if (revision) planned.set(uid, revision);
  }
  return planned;
}

/** `workload` is the revision's owner, as the apiserver serves it. */
export function encodeRevision(revision: KubeObject, workload: KubeObject): [key: string, entry: EtcdEntry] {
  const patch = stringifyLikeGo({ spec: { template: { ...workload.spec.template, $patch: 'replace' } } });
  const { value, expires } = encodeJson({ ...revision, data: undefined });
  const entry = { value: Buffer.concat([value.subarray(0, -1), Buffer.from(`,"data":${patch}}`)]), expires };
  return [buildStorageKey('controllerrevisions', revision), entry];
}
