// The stored form of cluster.json.
import * as z from 'zod/mini';
import { RUNTIMES } from '../config/choices.ts';
import { mapValues } from '../support/records.ts';
import { type Migration, renameKeys, type StoredFormat } from '../support/stored-file.ts';

const stringList = z.array(z.string());
const defineMap = <Value extends z.ZodMiniType>(value: Value) => z.record(z.string(), value);
const anyObject = z.looseObject({});

const specSchema = z.object({
  name: z.string(),
  needs: stringList,
  program: z.object({ name: z.string() }),
  args: stringList,
  env: defineMap(z.string()),
  files: defineMap(anyObject),
  certificates: defineMap(z.object({ caName: z.string(), commonName: z.string() })),
  ports: defineMap(z.object({ defaultPort: z.int() })),
  cleanupPaths: z.optional(stringList),
});

const recordSchema = z.object({
  name: z.string(),
  id: z.string().check(z.regex(/^[0-9a-f]{12}$/)),
  ephemeral: z.boolean(),
  phase: z.enum(['creating', 'created', 'deleting']),
  settings: z.object({
    runtime: z.enum(RUNTIMES),
    kubeVersion: z.string(),
    timeout: z.number(),
    nodes: z.array(anyObject),
    manifests: stringList,
    networking: z.object({ podSubnet: z.string(), serviceSubnet: z.string() }),
    components: defineMap(z.optional(anyObject)),
    origins: defineMap(z.string()),
  }),
  releases: z.optional(z.object({ kubernetes: z.string(), etcd: z.string() })),
  artifacts: defineMap(z.object({ location: z.string(), version: z.optional(z.string()) })),
  specs: z.array(specSchema),
  specsBuiltBy: z.string(),
  retired: z.optional(z.array(specSchema)),
  fingerprints: defineMap(z.string()),
  stoppedComponents: z.optional(stringList),
  applied: z.optional(z.string()),
  kubeconfig: z.optional(z.object({ file: z.string() })),
});

const migrateSpecFromV1: Migration = (spec) => {
  const renameCa = (object?: object) => object && renameKeys(object, { authority: 'caName' });
  const { catchUp, ...rest } = spec;
  return {
    ...renameKeys(rest, { detour: 'healthzShimAddress', withdraw: 'cleanupPaths', workingFolder: 'workingDirectory' }),
    files: mapValues(spec.files, (file: object) => renameKeys(file, { shortcuts: 'extraTrustedCertificates' })),
    certificates: mapValues(spec.certificates, renameCa),
    ports: mapValues(spec.ports, (port: object) => renameKeys(port, { usual: 'defaultPort' })),
    probe: renameCa(spec.probe),
    earlyProbe: renameCa(spec.earlyProbe),
    metrics: renameCa(spec.metrics),
    resync: renameCa(catchUp),
  };
};

const migrateFromV1: Migration = (record) => ({
  ...renameKeys(record, { throwaway: 'ephemeral' }),
  specs: record.specs.map(migrateSpecFromV1),
  specsBuiltBy: '0.1.0',
  retired: record.retired?.map(migrateSpecFromV1),
});

export const RECORD_FORMAT: StoredFormat<z.output<typeof recordSchema>> = {
  schema: recordSchema,
  migrations: [migrateFromV1],
};
