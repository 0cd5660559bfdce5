import * as z from 'zod';
import { existingPathSchema, freeFormSchema, scalarStringSchema, stringMapSchema } from './common.ts';
import { componentFields, componentSchema } from './component.ts';

const fileOrInline = z.union([existingPathSchema, freeFormSchema], 'must be the path of a file, or its content inline');

const bindAddress = z
  .union([z.ipv4(), z.ipv6()], 'must be an IP address')
  .optional()
  .describe('The address of this machine to listen on. Default: 127.0.0.1.');

/** What the scheduler and the controller-manager have in common. */
const controllerFields = {
  qps: z.number().positive().optional().describe('API requests a second.'),
  burst: z.int().positive().optional().describe('API requests in a burst.'),
  leaderElection: z.boolean().optional().describe('Elect a leader. Default: by the preset.'),
  anonymousMetrics: z.boolean().optional().describe('Open `/metrics` to scrapers with no certificate.'),
  bindAddress,
};

const apiserver = z.strictObject({
  ...componentFields,
  bindAddress,
  extraSANs: z
    .array(z.union([z.ipv6(), z.string().regex(/^(\*\.)?[A-Za-z0-9_][\w.-]*$/)], 'must be a DNS name or an IP address'))
    .optional()
    .describe('More names and addresses for its certificate.'),
  runtimeConfig: stringMapSchema.optional().describe('APIs to turn on or off, such as `api/alpha: true`.'),
  enableAdmissionPlugins: z.array(z.string()).optional().describe('Admission plugins beyond the default ones.'),
  disableAdmissionPlugins: z.array(z.string()).optional().describe('Default admission plugins to turn off.'),
  auditPolicy: fileOrInline.optional().describe('An audit Policy, as a file or inline. `logs --audit` reads the log.'),
});

const controllerManager = z.strictObject({
  ...componentFields,
  ...controllerFields,
  controllers: z.array(z.string()).optional().describe('Which controllers run, such as `["*", "-ttl"]`.'),
  clusterSigning: z.boolean().optional().describe('Issue approved CertificateSigningRequests. Default: true.'),
  allocateNodeCidrs: z.boolean().optional().describe('Assign pod CIDRs to nodes, in place of the simulator.'),
  serviceAccountCredentials: z
    .boolean()
    .optional()
    .describe('Run each controller as its own service account. Default: by the preset.'),
});

const schedulerFields = {
  ...controllerFields,
  config: fileOrInline.optional().describe('A KubeSchedulerConfiguration, as a file or inline.'),
  securePort: z.boolean().optional().describe('Set to false to serve plain HTTP, before Kubernetes 1.23.'),
};

const scheduler = z.strictObject({ ...componentFields, ...schedulerFields });

const urlPath = z.string().regex(/^\/[!-~]*$/, 'must be a URL path such as /healthz');

export const programFields = {
  args: z
    .array(scalarStringSchema)
    .optional()
    .describe('Its arguments. `$(NAME)` stands for one of its environment variables.'),
  command: z.string().optional().describe("What to run in its image. Default: the image's entry point."),
  workingFolder: z
    .string()
    .optional()
    .describe('The directory to run in. Default: its data directory, or its image’s own.'),
  files: z
    .record(z.string().regex(/^\w[\w.-]*$/, 'must be a plain file name'), existingPathSchema)
    .optional()
    .describe('Text files to hand it, by name. It finds them in `$(KUBELING_FILES)`.'),
  needs: z.array(z.string()).optional().describe('Components that must be ready first. Default: kube-apiserver.'),
  groups: z.array(z.string()).optional().describe('The groups of its user, `kubeling:NAME`. Default: system:masters.'),
  probe: urlPath.optional().describe('A path that answers 200 once it is ready.'),
  metrics: urlPath.optional().describe('The path of its Prometheus metrics.'),
  tls: z.boolean().optional().describe('It serves HTTPS with the certificate that it is given.'),
};

const customComponentSchema = z.strictObject({
  kind: z
    .enum(['program', 'scheduler'])
    .optional()
    .describe("`scheduler` runs a further scheduler under this name, and takes kube-scheduler's fields."),
  ...componentFields,
  ...schedulerFields,
  ...programFields,
});

const builtIn = {
  etcd: componentSchema.optional(),
  'kube-apiserver': apiserver.optional(),
  'kube-controller-manager': controllerManager.optional(),
  'kube-scheduler': scheduler.optional(),
  'bin-packing-scheduler': scheduler.optional(),
  simulator: componentSchema.optional(),
  admission: componentSchema.optional(),
  prometheus: componentSchema.optional(),
};

export const BUILT_IN_COMPONENTS = Object.keys(builtIn);
export const SCHEDULER_ONLY_FIELDS = Object.keys(schedulerFields);

/** The union of all components' fields. `loadSettings` validates which of them each component accepts. */
export type AnyComponent = z.output<typeof customComponentSchema> &
  z.output<typeof apiserver> &
  z.output<typeof controllerManager> & {
    /** The absolute paths of the files that extraArgs named by a relative path. */
    inputFiles?: string[];
  };
type AnyComponentInput = z.input<typeof customComponentSchema> &
  z.input<typeof apiserver> &
  z.input<typeof controllerManager>;

export const componentsSchema = z.object(builtIn).catchall(customComponentSchema) as unknown as z.ZodType<
  Record<string, AnyComponent | undefined>,
  Record<string, AnyComponentInput | undefined>
>;
