import * as z from 'zod';
import {
  existingPathSchema,
  featureGatesSchema,
  freeFormSchema,
  portSchema,
  quantitySchema,
  scalarStringSchema,
  stringMapSchema,
} from './common.ts';

const image = z.union([
  z.string().min(1),
  z.strictObject({
    repository: z.string().optional(),
    name: z.string().optional(),
    tag: scalarStringSchema.optional(),
  }),
]);

/** The fields that every component accepts. */
export const componentFields = {
  enabled: z.boolean().optional().describe('Set to false to leave the component out.'),
  binary: existingPathSchema.optional().describe('A binary to run in place of the fetched one.'),
  image: image.optional().describe('A whole image reference, or any of its `repository`, `name` and `tag`.'),
  port: portSchema.optional().describe('A fixed port on this machine. Default: a free one.'),
  logLevel: z.int().min(0).max(10).optional().describe('Verbosity, from 0 to 10.'),
  featureGates: featureGatesSchema.optional().describe("Gates for this component, over the cluster's."),
  env: stringMapSchema.optional().describe('Environment variables.'),
  extraArgs: z
    .record(
      z.string(),
      z.union([scalarStringSchema, z.array(scalarStringSchema), z.null()], 'must be a value, a list of values or null'),
    )
    .optional()
    .describe('Flags over the defaults: a value replaces one, a list repeats it, and null removes it.'),
  mounts: z
    .array(
      z.strictObject({
        hostPath: existingPathSchema,
        mountPath: z.string().startsWith('/'),
        readOnly: z.boolean().default(false),
      }),
    )
    .optional()
    .describe('Files and directories of this machine to mount in its container.'),
  replicas: z.int().min(1).optional().describe('Pods to run, on the kubernetes runtime.'),
  resources: z
    .strictObject({
      requests: z.record(z.string(), quantitySchema).optional(),
      limits: z.record(z.string(), quantitySchema).optional(),
    })
    .optional()
    .describe("Its pods' requests and limits, on the kubernetes runtime."),
  nodeSelector: stringMapSchema.optional().describe("Its pods' node selector, on the kubernetes runtime."),
  tolerations: z.array(freeFormSchema).optional().describe("Its pods' tolerations, on the kubernetes runtime."),
};

export const componentSchema = z.strictObject(componentFields);
