import {
  booleanSchema,
  defineArray,
  defineCrd,
  defineMap,
  defineObject,
  defineStatus,
  freeFormSchema,
  integerSchema,
  stringSchema,
} from '../../kube/crd-builder.ts';
import { JOBS, POD_GROUPS, QUEUES } from './api.ts';

const quantities = defineMap({
  'x-kubernetes-int-or-string': true,
  anyOf: [{ type: 'integer' }, { type: 'string' }],
  pattern: String.raw`^[-+]?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?\d+)?$`,
});
const policies = defineArray(
  defineObject({
    event: stringSchema,
    events: defineArray(stringSchema),
    exitCode: integerSchema,
    action: stringSchema,
    timeout: stringSchema,
  }),
);
const podCounts = { running: integerSchema, succeeded: integerSchema, failed: integerSchema };

const task = defineObject({
  name: stringSchema,
  replicas: integerSchema,
  minAvailable: integerSchema,
  maxRetry: integerSchema,
  template: freeFormSchema,
  policies,
  topologyPolicy: stringSchema,
  dependsOn: defineObject({ name: defineArray(stringSchema), iteration: stringSchema }),
});

const job = defineCrd(JOBS, {
  spec: defineObject({
    queue: stringSchema,
    schedulerName: stringSchema,
    minAvailable: integerSchema,
    minSuccess: integerSchema,
    maxRetry: integerSchema,
    priorityClassName: stringSchema,
    runningEstimate: stringSchema,
    ttlSecondsAfterFinished: integerSchema,
    plugins: defineMap(defineArray(stringSchema)),
    policies,
    volumes: defineArray(
      defineObject({ mountPath: stringSchema, volumeClaimName: stringSchema, volumeClaim: freeFormSchema }),
    ),
    tasks: defineArray(task),
  }),
  status: defineStatus({ state: defineStatus({ phase: stringSchema }), pending: integerSchema, ...podCounts }),
  subresources: { status: {} },
  columns: { Queue: '.spec.queue', MinAvailable: '.spec.minAvailable', Status: '.status.state.phase' },
});

const podGroup = defineCrd(POD_GROUPS, {
  spec: defineObject({
    queue: stringSchema,
    minMember: integerSchema,
    minTaskMember: defineMap(integerSchema),
    minResources: quantities,
    priorityClassName: stringSchema,
  }),
  status: defineStatus({ phase: stringSchema, conditions: defineArray(freeFormSchema), ...podCounts }),
  columns: { Queue: '.spec.queue', MinMember: '.spec.minMember', Status: '.status.phase' },
});

const queue = defineCrd(QUEUES, {
  spec: defineObject({
    weight: integerSchema,
    reclaimable: booleanSchema,
    capability: quantities,
    guarantee: defineObject({ resource: quantities }),
  }),
  status: defineStatus({ state: stringSchema, allocated: quantities }),
  subresources: { status: {} },
  columns: { Weight: '.spec.weight', State: '.status.state' },
});

export const CRDS = [job, podGroup, queue];
