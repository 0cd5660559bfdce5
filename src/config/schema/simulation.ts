import * as z from 'zod';
import { formatLabelSelector } from '../../support/labels.ts';
import { DEFAULT_NODE_CAPACITY, MIN_RESTART_DELAY_MS, OUTCOMES } from '../../support/simulation.ts';
import { formatSuggestion } from '../../support/suggest.ts';
import { parseQuantity } from '../../support/units.ts';
import {
  dnsLabelSchema,
  durationSchema,
  existingPathSchema,
  freeFormSchema,
  portSchema,
  quantitySchema,
  scalarStringSchema,
  stringMapSchema,
} from './common.ts';

const MAX_NODES = 10_000;
const MAX_LOG_CHARACTERS = 256 * 1024;

const nodeCountSchema = z.int().min(0).max(MAX_NODES);

const taintSchema = z.strictObject({
  key: z.string().min(1).describe("The taint's key."),
  value: scalarStringSchema.optional().describe("The taint's value."),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']).describe("The taint's effect."),
});

const publishedPortSchema = z.strictObject({
  nodePort: portSchema.describe("A Service's node port, or a pod's host port."),
  hostPort: portSchema.describe('The TCP port on 127.0.0.1 of this machine.'),
});

const DEFAULT_CPU = '32';
const DEFAULT_MEMORY = '256Gi';
const MAX_REAL_NODES = 50;

const nodeGroupFields = z.strictObject({
  name: dnsLabelSchema
    .max(58, 'must be at most 58 characters, to allow for the index suffix')
    .default('node')
    .describe('Its nodes are named NAME-0, NAME-1 and so on.'),
  count: nodeCountSchema.default(1).describe('The number of nodes.'),
  cpu: quantitySchema.default(DEFAULT_CPU).describe('CPUs of each node.'),
  memory: quantitySchema.default(DEFAULT_MEMORY).describe('Memory of each node.'),
  pods: z.int().min(0).default(110).describe('The pod capacity of each node.'),
  labels: stringMapSchema.default({}).describe('Labels of each node.'),
  zones: z
    .array(scalarStringSchema)
    .default([])
    .describe('Values of `topology.kubernetes.io/zone`, assigned to the nodes round-robin.'),
  taints: z.array(taintSchema).default([]).describe('Taints of each node.'),
  resources: z
    .record(z.string(), quantitySchema)
    .default({})
    .describe('Further resources of each node, such as `nvidia.com/gpu: 8`.'),
  reserved: z
    .record(z.string(), quantitySchema)
    .optional()
    .describe('Resources reserved for the system, such as `cpu: 500m`. Allocatable is capacity minus these.'),
  real: z
    .boolean()
    .optional()
    .describe('Each node is a container with a kubelet, and runs images. Implies `runtime: docker`.'),
  ports: z.array(publishedPortSchema).optional().describe("Ports of a real group's first node to publish."),
});

function validateRealFields(group: z.output<typeof nodeGroupFields>, context: z.RefinementCtx): void {
  const addIssue = (field: string, message: string) => context.addIssue({ code: 'custom', path: [field], message });
  if (!group.real) {
    if (group.ports) addIssue('ports', 'needs `real: true` beside it');
    return;
  }
  const problem = 'does not apply to real nodes, which have the resources of this machine. Remove it';
  if (group.cpu !== DEFAULT_CPU) addIssue('cpu', problem);
  if (group.memory !== DEFAULT_MEMORY) addIssue('memory', problem);
  if (Object.keys(group.resources).length > 0) addIssue('resources', problem);
  if (group.count > MAX_REAL_NODES) addIssue('count', `must be at most ${MAX_REAL_NODES} for real nodes`);
  const nodePorts = group.ports?.map(({ nodePort }) => nodePort) ?? [];
  if (new Set(nodePorts).size < nodePorts.length) addIssue('ports', 'must name each nodePort once');
}

export const nodeGroupSchema = nodeGroupFields
  .superRefine(validateRealFields)
  .superRefine(({ cpu, memory, pods, resources, reserved = {} }, context) => {
    const capacity: Record<string, string> = {
      ...DEFAULT_NODE_CAPACITY,
      cpu,
      memory,
      pods: String(pods),
      ...resources,
    };
    for (const [name, quantity] of Object.entries(reserved)) {
      const total = capacity[name];
      if (total !== undefined && !(parseQuantity(quantity) > parseQuantity(total))) continue;
      const message = total
        ? `must be at most the node's capacity of ${total}`
        : `is not a resource of the node. ${formatSuggestion(name, Object.keys(capacity))}`;
      context.addIssue({ code: 'custom', path: ['reserved', name], message });
    }
  });

const nodeGroupsSchema = z.array(nodeGroupSchema).superRefine((groups, context) => {
  const firstIndexes = new Map<string, number>();
  groups.forEach(({ name }, index) => {
    if (firstIndexes.getOrInsert(name, index) === index) return;
    context.addIssue({ code: 'custom', path: [index, 'name'], message: `must be unique, but two groups are ${name}` });
  });
});

const manifestSchema = z.union([existingPathSchema, freeFormSchema]);

export const podRuleSchema = z.strictObject({
  namespace: dnsLabelSchema.optional().describe('Match only pods in this namespace.'),
  labels: stringMapSchema.optional().describe('Match only pods that have all of these labels.'),
  image: z
    .string()
    .min(1)
    .optional()
    .describe('Match only containers with this image. Without a tag it matches every tag, and `*` matches any text.'),
  outcome: z
    .enum(OUTCOMES)
    .optional()
    .describe("What the containers do. Default: `ready`, or `succeed` in a Job's pod."),
  startDelay: durationSchema.optional().describe('How long the pod stays Pending on its node.'),
  runTime: durationSchema.optional().describe('How long a container runs before it exits.'),
  restartDelay: durationSchema
    .refine((delay) => delay >= MIN_RESTART_DELAY_MS, `must be at least ${MIN_RESTART_DELAY_MS}ms`)
    .optional()
    .describe('The first back-off of a container that keeps exiting. Default: 10s.'),
  stopDelay: durationSchema.optional().describe('How long a deleted pod takes to stop, within its grace period.'),
  exitCode: z.int().min(0).max(255).optional().describe('The code with which a container exits.'),
  logs: z.string().max(MAX_LOG_CHARACTERS).optional().describe('What `kubectl logs` prints.'),
  cpu: quantitySchema.optional().describe("The pod's CPU usage. Default: 1m."),
  memory: quantitySchema.optional().describe("The pod's memory usage. Default: 1Mi."),
  kubeletChecks: z
    .boolean()
    .optional()
    .describe('Fail the pod where a kubelet would, as for a missing Secret. Default: true.'),
  webhooks: z
    .enum(['allow', 'refuse'])
    .optional()
    .describe('What admission webhooks that the pod serves do: admit with a warning, or fail. Default: `refuse`.'),
  creates: z
    .union(
      [manifestSchema.transform((manifest) => [manifest]), z.array(manifestSchema)],
      'must be a list of files, directories and objects',
    )
    .optional()
    .describe('Manifests to apply when a matching container starts: what its program would have created.'),
});

export type PodRule = z.input<typeof podRuleSchema>;

export const simulateRuleSchema = podRuleSchema.extend({ allowUnmatched: z.boolean().optional() });

/** With `allowUnmatched`, removing the rule succeeds even if it never matched a pod. */
export type SimulateRule = z.input<typeof simulateRuleSchema>;

export const scaleRequestSchema = z.strictObject({ replicas: nodeCountSchema, group: dnsLabelSchema.optional() });

const labelSelectorSchema = z
  .union([z.string(), stringMapSchema.transform(formatLabelSelector)])
  .refine((selector) => selector.trim() !== '', 'must not be empty, which would select every node');

export const nodeSelectionSchema = z.union(
  [z.array(z.string()).min(1), z.strictObject({ labelSelector: labelSelectorSchema })],
  'must be a list of node names, or { labelSelector }',
);

export const failOptionsSchema = z.strictObject({ evictAfter: durationSchema.default(0) });

/** The cluster's fields that concern simulated nodes and pods. */
export const simulationFields = {
  nodes: z
    .union([nodeCountSchema.transform((count) => [nodeGroupSchema.parse({ count })]), nodeGroupsSchema])
    .prefault(1)
    .describe('How many nodes, or groups of them.'),
  podRules: z
    .array(podRuleSchema)
    .default([])
    .describe('What pods do, by namespace, labels or image. Later rules win.'),
  defaultStorageClass: z
    .boolean()
    .default(true)
    .describe('Provide the default StorageClass `standard`, whose claims are bound at once.'),
  provisioners: z
    .array(z.string().min(1))
    .optional()
    .describe('Further provisioners and CSI drivers that the simulator acts as, such as `ebs.csi.aws.com`.'),
  nodeImages: z
    .boolean()
    .optional()
    .describe("List the images of started containers in their node's `status.images`. Default: false."),
  certManager: z
    .boolean()
    .optional()
    .describe(
      "`true` adds cert-manager's CRDs, and `false` turns off its stand-in. Default: the stand-in runs while those CRDs exist.",
    ),
  loadBalancers: z
    .boolean()
    .optional()
    .describe('Assign addresses to LoadBalancer Services and to Ingresses whose class exists. Default: true.'),
};
