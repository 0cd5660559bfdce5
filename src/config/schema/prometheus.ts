import * as z from 'zod';
import { durationSchema } from './common.ts';

/** The cluster's fields that concern Prometheus. */
export const prometheusFields = {
  prometheus: z
    .strictObject({
      enabled: z.boolean().default(false).describe('Run a Prometheus that scrapes every other component.'),
      scrapeInterval: durationSchema
        .refine((ms) => ms >= 1000, 'must be at least 1s')
        .prefault('5s')
        .describe('How often it scrapes.'),
    })
    .prefault({})
    .describe('A real Prometheus, with its web page on loopback.'),
};
