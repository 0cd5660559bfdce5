import * as z from 'zod';
import { dnsLabelSchema, freeFormSchema, labelSelectorSchema, scalarStringSchema, stringMapSchema } from './common.ts';

const acceptOneOrMany = <Item extends z.ZodType>(item: Item) =>
  z.union([z.array(item), item.transform((one) => [one])], 'must be a list');

/** Volcano reads "name: value" as text. Without the quotes YAML makes it a map, which means the same here. */
const matchValue = z.union(
  [
    scalarStringSchema,
    stringMapSchema.transform((pairs) => Object.entries(pairs).map(([name, value]) => `${name}: ${value}`)),
  ],
  'must be a namespace, or an annotation as "name: value"',
);

const jsonText = z.string().transform((json, context) => {
  try {
    return JSON.parse(json);
  } catch (error) {
    context.addIssue(`must be JSON, or plain YAML fields: ${(error as Error).message}`);
  }
});

const toleration = z.strictObject({
  key: scalarStringSchema.optional().describe("The taint's key."),
  operator: z.enum(['Exists', 'Equal', 'Lt', 'Gt']).optional().describe('Default: Equal.'),
  value: scalarStringSchema.optional().describe("The taint's value."),
  effect: z.enum(['', 'NoSchedule', 'PreferNoSchedule', 'NoExecute']).optional().describe('Default: any effect.'),
  tolerationSeconds: z.int().optional().describe('How long a NoExecute taint is tolerated.'),
});

const resourceGroup = z.strictObject({
  resourceGroup: scalarStringSchema.describe(
    'Its name. With no `object.key`, pods join by `volcano.sh/resource-group: NAME`.',
  ),
  object: z
    .strictObject({
      key: z.enum(['namespace', 'annotation']).optional().describe('What to match. Default: annotations.'),
      value: acceptOneOrMany(matchValue)
        .transform((values) => values.flat())
        .optional()
        .describe('Namespaces, or annotations as `name: value`. Any one matches.'),
    })
    .optional()
    .describe('Which pods belong to it.'),
  schedulerName: z.string().optional().describe("Replaces the pod's scheduler."),
  labels: stringMapSchema.optional().describe("Laid over the pod's node selector."),
  tolerations: z.array(toleration).optional().describe("Added to the pod's tolerations."),
  affinity: z
    .union([jsonText.pipe(freeFormSchema), freeFormSchema], 'must be an affinity, as fields or as JSON text')
    .optional()
    .describe('Given to a pod that has none, as fields or as JSON text.'),
});

export type ResourceGroup = z.output<typeof resourceGroup>;

/** The file of `--admission-conf`. */
export const admissionConfSchema = z.strictObject({ resourceGroups: z.array(resourceGroup).default([]) });

/** The cluster's fields that concern admission. */
export const admissionFields = {
  binPacking: z
    .strictObject({
      enabled: z.boolean().default(false).describe('Start `bin-packing-scheduler` and give it pods. Needs 1.18.'),
      namespaceSelector: labelSelectorSchema.optional().describe('The namespaces whose pods are packed. Default: all.'),
    })
    .prefault({})
    .describe('Fill nodes one after another in place of spreading pods.'),
  admission: z
    .strictObject({
      volcano: z.boolean().default(false).describe("Install Volcano's CRDs, defaults and rules. It schedules nothing."),
      schedulerNames: z
        .array(z.string().min(1))
        .min(1)
        .optional()
        .describe("The schedulers whose pods are checked. The first is a Job's default. Default: volcano."),
      ignoredNamespaces: z
        .array(dnsLabelSchema)
        .optional()
        .describe("Namespaces that Volcano's rules leave alone. Default: volcano-system and kube-system."),
      resourceGroups: z.array(resourceGroup).optional().describe('Where pods go, as in an admission conf of Volcano.'),
    })
    .prefault({})
    .describe('Ready-made admission rules.'),
};
