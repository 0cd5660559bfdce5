// Decodes objects as the apiserver stores them: built-in kinds as protobuf, and custom kinds as JSON. An imported
// object of a built-in kind is JSON too, until the apiserver next writes it.
import type { EtcdEntry } from '../etcd/state.ts';
import type { KubeObject } from '../kube/objects.ts';
import { AnyObject, Envelope, Namespace, ObjectMeta, Pod } from './messages.ts';

/** protoEncodingPrefix in k8s.io/apimachinery/pkg/runtime/serializer/protobuf/protobuf.go. */
const PROTOBUF_PREFIX = Buffer.from('k8s\0');

/** One entry of `metadata.managedFields`. */
export interface ManagedFieldsEntry {
  manager: string;
  /** `Apply` or `Update`. */
  operation: string;
  /** Changes when the manager writes other fields, or writes in a later second. */
  content: string;
}

export interface ObjectSummary {
  apiVersion?: string;
  uid?: string;
  labels: Record<string, string>;
  ownerUids: string[];
  isTerminating: boolean;
  managedFields: ManagedFieldsEntry[];
}

/** For values in another encoding, such as encrypted ones. They are restored as bytes. */
const OPAQUE_SUMMARY: ObjectSummary = { labels: {}, ownerUids: [], isTerminating: false, managedFields: [] };

/** The non-enumerable fields in which an entry memoizes its summaries. */
const SUMMARY = Symbol('summary');
const POD_SUMMARY = Symbol('pod summary');

const getEnvelope = ({ value }: EtcdEntry): Buffer | undefined =>
  value.subarray(0, PROTOBUF_PREFIX.length).equals(PROTOBUF_PREFIX)
    ? value.subarray(PROTOBUF_PREFIX.length)
    : undefined;

/** Returns undefined if the value is not protobuf. */
export function decodeObject<T>(type: { decode(message: Buffer): T }, entry: EtcdEntry): T | undefined {
  const envelope = getEnvelope(entry);
  return envelope && type.decode(Envelope.decode(envelope).raw);
}

export const encodeObject = (typeMeta: { apiVersion: string; kind?: string }, raw: Buffer): EtcdEntry => ({
  value: Buffer.concat([PROTOBUF_PREFIX, Envelope.encode({ typeMeta, raw })]),
  expires: false,
});

export const decodeJson = ({ value }: EtcdEntry): KubeObject | undefined =>
  value[0] === '{'.charCodeAt(0) ? JSON.parse(value.toString()) : undefined;

/** The apiserver recognizes the encoding of each stored value (`NewStorageCodec` in k8s.io/apiserver/pkg/server/storage). */
export const encodeJson = (object: KubeObject): EtcdEntry => ({
  value: Buffer.from(JSON.stringify({ ...object, metadata: { ...object.metadata, resourceVersion: undefined } })),
  expires: false,
});

/** Returns a copy of a built-in object with top-level `fields` replaced, or removed where they are undefined. */
export function patchObject<Fields>(
  type: { patch(message: Buffer, fields: Fields): Buffer },
  entry: EtcdEntry,
  fields: NoInfer<Fields>,
): EtcdEntry {
  const envelope = getEnvelope(entry);
  if (!envelope) return entry;
  const raw = type.patch(Envelope.decode(envelope).raw, fields);
  return { ...entry, value: Buffer.concat([PROTOBUF_PREFIX, Envelope.patch(envelope, { raw })]) };
}

export function summarizeObject(entry: EtcdEntry & { [SUMMARY]?: ObjectSummary }): ObjectSummary {
  if (entry[SUMMARY]) return entry[SUMMARY];
  const summary = summarizeProtobuf(entry) ?? summarizeJson(entry) ?? OPAQUE_SUMMARY;
  Object.defineProperty(entry, SUMMARY, { value: summary });
  return summary;
}

/** The byte search avoids decoding the many values that do not contain `label`. */
export const hasLabel = (entry: EtcdEntry, label: string): boolean =>
  entry.value.includes(label) && summarizeObject(entry).labels[label] === 'true';

export const markTerminating = (namespace: EtcdEntry): EtcdEntry =>
  patchObject(Namespace, namespace, { status: { phase: 'Terminating' } });

export type PodSummary = ReturnType<typeof Pod.decode>;

/** Returns undefined for an encrypted pod. */
export function summarizePod(entry: EtcdEntry & { [POD_SUMMARY]?: PodSummary }): PodSummary | undefined {
  if (POD_SUMMARY in entry) return entry[POD_SUMMARY];
  const summary = decodeObject(Pod, entry) ?? summarizeJsonPod(entry);
  Object.defineProperty(entry, POD_SUMMARY, { value: summary });
  return summary;
}

function summarizeJsonPod(entry: EtcdEntry): PodSummary | undefined {
  const pod = decodeJson(entry);
  if (!pod) return undefined;
  const { nodeName = '', schedulerName = 'default-scheduler' } = pod.spec;
  const { phase = '', conditions = [], nominatedNodeName = '' } = pod.status ?? {};
  return { spec: { nodeName, schedulerName }, status: { phase, conditions, nominatedNodeName } };
}

export const getNodeName = (pod: EtcdEntry): string | undefined => summarizePod(pod)?.spec.nodeName;

function summarizeProtobuf(entry: EtcdEntry): ObjectSummary | undefined {
  const envelope = getEnvelope(entry);
  if (!envelope) return undefined;
  const { typeMeta, raw } = Envelope.decode(envelope);
  const metadata = ObjectMeta.decode(AnyObject.decode(raw).metadata);
  return {
    apiVersion: typeMeta.apiVersion,
    uid: metadata.uid,
    labels: Object.fromEntries(metadata.labels.map(({ key, value }) => [key, value])),
    ownerUids: metadata.ownerReferences.map(({ uid }) => uid),
    isTerminating: !!metadata.deletionTimestamp,
    managedFields: metadata.managedFields.map(({ manager, operation, time, fieldsV1 }) => ({
      manager,
      operation,
      content: `${time.seconds} ${fieldsV1}`,
    })),
  };
}

function summarizeJson(entry: EtcdEntry): ObjectSummary | undefined {
  const object = decodeJson(entry);
  if (!object) return undefined;
  const { uid, labels, ownerReferences, deletionTimestamp } = object.metadata;
  const { managedFields } = object.metadata as { managedFields?: { manager?: string; operation: string }[] };
  return {
    apiVersion: object.apiVersion,
    uid,
    labels: labels ?? {},
    ownerUids: (ownerReferences ?? []).map((owner) => owner.uid),
    isTerminating: !!deletionTimestamp,
    managedFields: (managedFields ?? []).map((fieldSet) => ({
      manager: fieldSet.manager ?? '',
      operation: fieldSet.operation,
      content: JSON.stringify(fieldSet),
    })),
  };
}
