import * as z from 'zod';
import { dnsLabelSchema, existingPathSchema, quantitySchema } from './common.ts';

const address = z.union([z.ipv4(), z.ipv6(), z.hostname()], 'must be an IP address or a DNS name, with no port');

/** The cluster's fields that concern the kubernetes runtime. */
export const hostFields = {
  host: z
    .strictObject({
      kubeconfig: existingPathSchema
        .optional()
        .describe("The host's kubeconfig. Required: KUBECONFIG never chooses the host."),
      context: z.string().min(1).optional().describe('Its context. Required if the file has more than one.'),
      namespace: dnsLabelSchema
        .optional()
        .describe("A namespace that exists. Default: the context's, or else `default`."),
      access: z
        .enum(['port-forward', 'node-port', 'load-balancer'])
        .optional()
        .describe('How this machine reaches the apiserver. Default: `port-forward`, which exposes nothing.'),
      address: address
        .optional()
        .describe('Where the node port or load balancer is reached. Default: the address that the host reports.'),
      storageClass: z.string().optional().describe("The class of the volume claims. Default: the host's default."),
      storageSize: quantitySchema.optional().describe('The size of each volume claim. Default: 8Gi.'),
      imagePullSecrets: z
        .array(z.string().min(1))
        .optional()
        .describe('Secrets in the namespace with which images are pulled.'),
    })
    .optional()
    .describe('The cluster on which the kubernetes runtime runs the components.'),
};
