import * as z from 'zod';

export const handleParam = z.int();

/** A config or options. A field that is null is absent. */
export const fieldsParam = z
  .record(z.string(), z.unknown())
  .nullish()
  .transform((fields) => Object.fromEntries(Object.entries(fields ?? {}).filter(([, value]) => value !== null)));

export const environmentParam = z.record(z.string(), z.string()).optional();

export const diagnosisParams = { test: z.string().optional(), artifacts: z.string().optional() };
