import * as z from 'zod';
import { NAME_PATTERN, NAME_RULE } from '../../support/names.ts';
import { DURATION_PATTERN, parseDuration, QUANTITY_PATTERN } from '../../support/units.ts';

export const dnsLabelSchema = z.string().regex(NAME_PATTERN, NAME_RULE);

/** A string that YAML may spell as a number or a boolean. */
export const scalarStringSchema = z
  .union([z.string(), z.number(), z.boolean()], 'must be text, a number or a boolean')
  .transform(String);

export const stringMapSchema = z.record(z.string(), scalarStringSchema);

export const portSchema = z.int().min(1).max(65535);

export { existingPathSchema, outputPathSchema } from './path.ts';

/** A Kubernetes object, or part of one, that is passed on as it is. */
export const freeFormSchema = z.record(z.string(), z.unknown());

export const quantitySchema = scalarStringSchema.pipe(
  z.string().regex(QUANTITY_PATTERN, 'must be a quantity such as 2, 500m or 4Gi'),
);

/** Such as 90s, 2m or 1m30s, or milliseconds as a number. Returns milliseconds. */
export const durationSchema = z.union(
  [
    z
      .number()
      .min(0)
      .max(2 ** 31 - 1),
    z
      .string()
      .regex(DURATION_PATTERN, 'must be a duration such as 500ms, 30s or 2m')
      .transform(parseDuration)
      .pipe(z.number().max(2 ** 31 - 1, 'must be at most 24 days')),
  ],
  'must be a duration such as 500ms, 30s or 2m',
);

export const featureGatesSchema = z.record(
  z.string().regex(/^[A-Za-z0-9]+$/, 'is not a feature gate name'),
  z.boolean(),
);

export const labelSelectorSchema = z.strictObject({
  matchLabels: stringMapSchema.optional(),
  matchExpressions: z
    .array(
      z.strictObject({
        key: z.string(),
        operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
        values: z.array(scalarStringSchema).optional(),
      }),
    )
    .optional(),
});
