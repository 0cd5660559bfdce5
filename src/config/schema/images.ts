import * as z from 'zod';
import { existingPathSchema } from './common.ts';

export const imageSourceSchema = z.union(
  [
    z.string().min(1),
    z.strictObject({ archive: existingPathSchema.describe('A file from `docker save`.') }),
    z.strictObject({
      binary: existingPathSchema.describe('A Linux executable.'),
      image: z.string().min(1).describe('The name of the image that wraps it.'),
    }),
  ],
  'must be the name of an image, { archive } or { binary, image }',
);

/** An image of the engine, a file from `docker save`, or an executable with the name of the image to wrap it in. */
export type ImageSource = z.input<typeof imageSourceSchema>;

export const imageFields = {
  nodeImage: z.string().min(1).optional().describe("The image of real nodes. Default: kind's for the minor version."),
  images: z
    .array(imageSourceSchema)
    .optional()
    .describe('Images to load into real nodes before the manifests are applied.'),
};
