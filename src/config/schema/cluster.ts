import * as z from 'zod';
import { DEFAULT_KUBE_VERSION, PRESETS, RUNTIMES, SOURCES } from '../choices.ts';
import { admissionFields } from './admission.ts';
import { dnsLabelSchema, durationSchema, existingPathSchema, featureGatesSchema, outputPathSchema } from './common.ts';
import { componentsSchema } from './control-plane.ts';
import { hostFields } from './host.ts';
import { imageFields } from './images.ts';
import { networkingSchema } from './networking.ts';
import { prometheusFields } from './prometheus.ts';
import { simulationFields } from './simulation.ts';

const VERSION_RULE = "must be a version such as '1.34.3' or '1.30', as text";

export const clusterSchema = z.strictObject({
  $schema: z.string().optional().describe('Where editors find this schema.'),
  apiVersion: z.literal('kubeling/v1alpha1').optional().describe('The version of this format.'),
  kind: z.literal('Cluster').optional().describe('What this file describes.'),
  name: dnsLabelSchema.optional().describe('Its kubeconfig context is `kubeling-NAME`.'),
  runtime: z
    .enum(RUNTIMES)
    .default(process.platform === 'linux' ? 'binary' : 'docker')
    .describe('How components run. The default is docker on macOS and Windows.'),
  kubeVersion: z
    .string(VERSION_RULE)
    .regex(/^v?\d+\.\d+(\.\d+(-[0-9A-Za-z.]+)?)?$/, VERSION_RULE)
    .overwrite((version) => version.replace(/^v/, ''))
    .default(DEFAULT_KUBE_VERSION)
    .describe('A release, or a minor version for the newest patch that the source has.'),
  source: z.enum(SOURCES).optional().describe('Take binaries from this source alone.'),
  preset: z
    .enum(PRESETS)
    .default('fast')
    .describe('`production` sets what production installers set. `envtest` runs only etcd and the apiserver.'),
  featureGates: featureGatesSchema.default({}).describe("Gates for all of Kubernetes' components."),
  ...simulationFields,
  ...imageFields,
  manifests: z
    .union(
      [existingPathSchema.transform((one) => [one]), z.array(existingPathSchema)],
      'must be a list of files and directories',
    )
    .default([])
    .describe('Files and directories to apply before create returns. Reset returns to them.'),
  fromSnapshot: existingPathSchema.optional().describe('A snapshot to start from.'),
  networking: networkingSchema,
  components: componentsSchema.default({}).describe('Settings for each component, and components of your own.'),
  imageRepository: z.string().optional().describe('The repository of every image.'),
  kubeImageRepository: z.string().optional().describe("The repository of Kubernetes' own images."),
  cloudProvider: z
    .strictObject({
      aws: z
        .strictObject({
          ebsCSIDriver: z
            .strictObject({
              enabled: z.boolean().optional().describe("Give the scheduler the gates of AWS's EBS CSI migration."),
            })
            .optional(),
        })
        .optional(),
    })
    .optional(),
  ...admissionFields,
  ...prometheusFields,
  ...hostFields,
  kubeconfig: outputPathSchema
    .optional()
    .describe('The kubeconfig to merge into. Default: the one that kubectl would write.'),
  timeout: durationSchema
    .prefault('2m')
    .describe('How long components may take to become ready. Downloads do not count. 5m on the kubernetes runtime.'),
});

export type ClusterConfig = z.input<typeof clusterSchema> & {
  /** A config file. The other fields override it. */
  config?: string;
};

/**
 * A validated config with defaults applied, absolute paths, and referenced documents such as the scheduler config
 * inlined.
 */
export type Settings = z.output<typeof clusterSchema> & {
  /** The source of each user-set field, keyed by paths such as `runtime` and `components.etcd.extraArgs`. */
  origins: Record<string, string>;
  /** Set if the config file was in the format of another tool. */
  translation?: { tool: string; config: unknown };
};
