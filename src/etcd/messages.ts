// The fields that kubeling uses of etcd's api/etcdserverpb/rpc.proto and api/mvccpb/kv.proto, unchanged since 3.4.
import { bool, bytes, defineMessage, optional, repeated, string, uint } from './protobuf.ts';

const ResponseHeader = defineMessage({ revision: [3, uint] });

const KeyValue = defineMessage({ key: [1, string], modRevision: [3, uint], value: [5, bytes], lease: [6, uint] });

export const RangeRequest = defineMessage({
  key: [1, string],
  rangeEnd: [2, string],
  limit: [3, uint],
  revision: [4, uint],
  keysOnly: [8, bool],
  countOnly: [9, bool],
  minModRevision: [10, uint],
});

export const RangeResponse = defineMessage({
  header: [1, ResponseHeader],
  kvs: [2, repeated(KeyValue)],
  more: [3, bool],
  count: [4, uint],
});

export const COMPARE_RESULT_LESS = 2;
export const COMPARE_TARGET_MOD_REVISION = 2;

const Compare = defineMessage({ result: [1, uint], target: [2, uint], key: [3, string], modRevision: [6, uint] });

/** `success` holds encoded RequestOps, because the two types are mutually recursive. */
export const TxnRequest = defineMessage({ compare: [1, repeated(Compare)], success: [2, repeated(bytes)] });

export const RequestOp = defineMessage({
  requestPut: [2, defineMessage({ key: [1, string], value: [2, bytes], lease: [3, uint] })],
  requestDeleteRange: [3, defineMessage({ key: [1, string], rangeEnd: [2, string] })],
  requestTxn: [4, TxnRequest],
});

const ResponseOp = defineMessage({
  responsePut: [2, optional(bytes)],
  responseDeleteRange: [3, defineMessage({ deleted: [2, uint] })],
  responseTxn: [4, defineMessage({ succeeded: [2, bool] })],
});

export const TxnResponse = defineMessage({ header: [1, ResponseHeader], responses: [3, repeated(ResponseOp)] });

export const LeaseGrantRequest = defineMessage({ ttl: [1, uint], id: [2, uint] });

export const CompactionRequest = defineMessage({ revision: [1, uint] });

export const WatchRequest = defineMessage({
  createRequest: [
    1,
    defineMessage({ key: [1, string], rangeEnd: [2, string], startRevision: [3, uint], filters: [5, repeated(uint)] }),
  ],
});

/** The watch filter that omits puts. */
export const NO_PUT_FILTER = 0;

export const WatchResponse = defineMessage({
  header: [1, ResponseHeader],
  canceled: [4, bool],
  compactRevision: [5, uint],
  events: [11, repeated(defineMessage({ isDelete: [1, bool], kv: [2, KeyValue] }))],
});
