// The fields that kubeling uses of Kubernetes' generated.proto files, in k8s.io/apimachinery and k8s.io/api.
import { bool, bytes, defineMessage, optional, repeated, string, uint } from '../etcd/protobuf.ts';

/** runtime.Unknown, the envelope of every stored built-in object. */
export const Envelope = defineMessage({
  typeMeta: [1, defineMessage({ apiVersion: [1, string], kind: [2, string] })],
  raw: [2, bytes],
});

const Time = defineMessage({ seconds: [1, uint] });
const MapEntry = defineMessage({ key: [1, string], value: [2, string] });

const ManagedFieldsEntry = defineMessage({
  manager: [1, string],
  operation: [2, string],
  time: [4, Time],
  fieldsV1: [7, string],
});

export const ObjectMeta = defineMessage({
  name: [1, string],
  uid: [5, string],
  deletionTimestamp: [9, optional(Time)],
  labels: [11, repeated(MapEntry)],
  ownerReferences: [13, repeated(defineMessage({ uid: [4, string] }))],
  managedFields: [17, repeated(ManagedFieldsEntry)],
});

/** Any built-in kind. `metadata` is an encoded ObjectMeta, so that it can be patched. */
export const AnyObject = defineMessage({ metadata: [1, bytes] });

export const ConfigMap = defineMessage({ data: [2, repeated(MapEntry)] });

export const Secret = defineMessage({ data: [2, repeated(MapEntry)], type: [3, string] });

export const Namespace = defineMessage({ status: [3, defineMessage({ phase: [1, string] })] });

/** `status` is an encoded NodeStatus. */
export const Node = defineMessage({ spec: [2, bytes], status: [3, bytes] });
export const NodeStatus = defineMessage({ images: [8, repeated(bytes)] });

const PodCondition = defineMessage({
  type: [1, string],
  status: [2, string],
  reason: [5, string],
  message: [6, string],
});

export const Pod = defineMessage({
  spec: [2, defineMessage({ nodeName: [10, string], schedulerName: [19, string] })],
  status: [
    3,
    defineMessage({ phase: [1, string], conditions: [2, repeated(PodCondition)], nominatedNodeName: [11, string] }),
  ],
});

export const Event = defineMessage({
  involvedObject: [2, defineMessage({ uid: [4, string] })],
  reason: [3, string],
  series: [11, optional(bytes)],
});

const EndpointSubset = defineMessage({ addresses: [1, repeated(defineMessage({ ip: [1, string] }))] });
export const Endpoints = defineMessage({ subsets: [2, repeated(EndpointSubset)] });

const Endpoint = defineMessage({
  addresses: [1, repeated(string)],
  conditions: [2, defineMessage({ ready: [1, bool] })],
});
export const EndpointSlice = defineMessage({ endpoints: [2, repeated(Endpoint)] });

/** `data` has one bit for each allocated cluster IP or node port. */
export const RangeAllocation = defineMessage({ data: [3, bytes] });
