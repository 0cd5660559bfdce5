import * as z from 'zod';
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { readClusterManifests } from '../../cluster/manifests.ts';
import { loadSettings } from '../../config/load.ts';
import { nodeSelectionSchema } from '../../config/schema/simulation.ts';
import { parseOrThrow } from '../../config/validation.ts';
import type { ManifestInput } from '../../kube/manifests.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { getApiGroup } from '../../kube/resources.ts';
import { UsageError } from '../../support/errors.ts';
import { SCHEDULER } from '../../support/names.ts';
import { waitOptionsSchema } from '../placement/get-placement.ts';
import type { WhatIfOptions } from './types.ts';

const MAX_ROUNDS = 100;

const nodeLabelSelectorSchema = nodeSelectionSchema.options[1].shape.labelSelector;
const selectorsSchema = z
  .union([z.array(nodeLabelSelectorSchema), nodeLabelSelectorSchema.transform((selector) => [selector])])
  .default([]);

const optionsSchema = waitOptionsSchema.extend({
  drain: selectorsSchema,
  fail: selectorsSchema,
  apply: z.custom<ManifestInput>().optional(),
  schedulerConfigs: z.array(z.union([z.string(), z.looseObject({})])).default([]),
  fewestNodes: nodeLabelSelectorSchema.optional(),
  rounds: z.int().min(1).max(MAX_ROUNDS).default(1),
  onTrial: z.custom<WhatIfOptions['onTrial']>().optional(),
});

export type Question = Omit<z.output<typeof optionsSchema>, 'apply' | 'schedulerConfigs'> & {
  manifests: KubeObject[];
  variants: { name: string; schedulerConfig?: Record<string, unknown> }[];
  description: string;
  notes: string[];
};

/** Their servers do not run in the copy, so they would block every later write. */
const isInterceptor = ({ kind }: KubeObject) => kind.endsWith('WebhookConfiguration') || kind === 'APIService';

/** Pods come from these only later, or through a controller that does not run in the copy. */
function hasUnknownDemand({ apiVersion, kind }: KubeObject): boolean {
  const group = getApiGroup(apiVersion);
  return (
    kind === 'CronJob' || kind === 'HorizontalPodAutoscaler' || (group.includes('.') && !group.endsWith('.k8s.io'))
  );
}

async function loadVariant(
  config: string | Record<string, unknown>,
  index: number,
): Promise<Question['variants'][number]> {
  const { components } = await loadSettings({ components: { [SCHEDULER]: { config } } }, 'the scheduler configs');
  const schedulerConfig = components[SCHEDULER]?.config as Record<string, unknown>;
  return { name: typeof config === 'string' ? config : `config ${index + 1}`, schedulerConfig };
}

/** Validates the options, and reads the files that they name. */
export async function loadQuestion(controlPlane: ControlPlane, options: WhatIfOptions): Promise<Question> {
  const { apply, schedulerConfigs, ...parsed } = parseOrThrow(optionsSchema, options, 'the options of the what-if');
  const { drain, fail, fewestNodes, signal } = parsed;
  const objects = apply === undefined ? [] : await readClusterManifests(controlPlane, apply, signal);
  if (apply !== undefined && objects.length === 0) throw new UsageError('The manifests to apply have no objects.');
  const parts = [
    fewestNodes && `use the fewest nodes of ${fewestNodes}`,
    schedulerConfigs.length && 'schedule all pods again',
    objects.length && `apply ${objects.length} ${objects.length === 1 ? 'object' : 'objects'}`,
    drain.length && `drain ${drain.join(' and ')}`,
    fail.length && `fail ${fail.join(' and ')}`,
  ].filter(Boolean);
  if (parts.length === 0)
    throw new UsageError('Give a change to try: --drain, --fail, --apply, --scheduler-config or --fewest-nodes.');
  const unknownKinds = [...new Set(objects.filter(hasUnknownDemand).map(({ kind }) => kind))];
  return {
    ...parsed,
    manifests: objects.filter((object) => !isInterceptor(object)),
    variants: schedulerConfigs.length ? await Promise.all(schedulerConfigs.map(loadVariant)) : [{ name: 'after' }],
    description: parts.join(', then '),
    notes: [
      unknownKinds.length > 0 && `The pods that these kinds may lead to are not counted: ${unknownKinds.join(', ')}.`,
      objects.some(isInterceptor) && 'The webhooks and APIServices in the manifests are left out.',
    ].filter((note) => note !== false),
  };
}
