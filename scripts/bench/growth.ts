// Each job at two sizes ten times apart. One that takes much more than ten times as long grows faster than its input.

import { join } from 'node:path';
import type { Cluster, ClusterConfig, KubeObject, ManifestInput } from 'kubeling';
import { stringify } from 'yaml';
import { createScratchDirectory, kubeling } from '../../test/support/kubeling.ts';
import { configMap, crd, deployment, pod } from '../../test/support/objects.ts';
import { createRange, runWorkloads, withCluster } from './jobs.ts';
import { type Figures, measureMs, printFigure, printHeading } from './measure.ts';

const LONG = { timeout: '15m' };

function statefulSet(replicas: number): KubeObject {
  const { spec, ...rest } = deployment('store', replicas);
  const claim = {
    metadata: { name: 'data' },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  };
  return {
    ...rest,
    kind: 'StatefulSet',
    spec: { ...spec, serviceName: 'store', podManagementPolicy: 'Parallel', volumeClaimTemplates: [claim] },
  };
}

const buildJob = (name: string) => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  metadata: { name },
  spec: { template: { spec: pod(name, { spec: { restartPolicy: 'Never' } }).spec } },
});

const spread = {
  maxSkew: 1,
  topologyKey: 'kubernetes.io/hostname',
  whenUnsatisfiable: 'DoNotSchedule',
  labelSelector: { matchLabels: { app: 'spread' } },
};

/** A ConfigMap of about 10 kB, as YAML. */
const buildLargeObject = (index: number) =>
  stringify(
    configMap(
      `large-${index}`,
      Object.fromEntries(createRange(250, (key) => [`key-${key}`, `value ${key} of the file ${index}, in words`])),
    ),
  );

function crowdedKubeconfig(contexts: number): string {
  const data = 'A'.repeat(1400);
  const list = (make: (name: string) => object) =>
    createRange(contexts, (index) => ({ name: `c${index}`, ...make(`c${index}`) }));
  const config = {
    clusters: list(() => ({ cluster: { server: 'https://example.com', 'certificate-authority-data': data } })),
    users: list(() => ({ user: { 'client-certificate-data': data, 'client-key-data': data } })),
    contexts: list((name) => ({ context: { cluster: name, user: name } })),
  };
  return join(createScratchDirectory({ config: stringify(config) }), 'config');
}

const inCluster =
  (config: ClusterConfig, measure: (cluster: Cluster, size: number) => Promise<Figures>) => (size: number) =>
    withCluster(config, (cluster) => measure(cluster, size));
const defineApplyRun = (make: (size: number) => ManifestInput) =>
  inCluster({}, async (cluster, size) => {
    const input = make(size);
    return { '': await measureMs(() => cluster.apply(input)) };
  });
const defineRolloutRun = (make: (size: number) => KubeObject) =>
  inCluster({ nodes: 20 }, async (cluster, size) => ({ '': await measureMs(() => runWorkloads(cluster, make(size))) }));

/** Each job's smaller size, and a function from a size to the times of its steps. */
const JOBS: Record<string, [size: number, measure: (size: number) => Promise<Figures>]> = {
  nodes: [
    100,
    inCluster({ nodes: 0 }, async (cluster, size) => ({
      ', scaled up': await measureMs(() => cluster.scaleNodes(size)),
      ', reset away': await measureMs(() => cluster.reset()),
    })),
  ],
  'nodes at create': [
    100,
    (size) => {
      const startTime = performance.now();
      return withCluster({ nodes: size }, async (cluster) => {
        const created = performance.now() - startTime;
        await runWorkloads(cluster, deployment('web', 10));
        return { '': created, ', then a typical reset': await measureMs(() => cluster.reset()) };
      });
    },
  ],
  'pods of a StatefulSet with claims': [20, defineRolloutRun(statefulSet)],
  'pods with a topology spread': [
    100,
    defineRolloutRun((size) => deployment('spread', size, { spec: { topologySpreadConstraints: [spread] } })),
  ],
  'Jobs, until complete': [
    30,
    inCluster({ nodes: 20 }, async (cluster, size) => ({
      '': await measureMs(async () => {
        for (const { metadata } of await cluster.apply(createRange(size, (index) => buildJob(`job-${index}`)))) {
          await cluster.waitFor(`job/${metadata.name}`, ({ status }) => status?.completionTime, LONG);
        }
      }),
    })),
  ],
  CRDs: [20, defineApplyRun((size) => createRange(size, (index) => crd(`Kind${index}x`)))],
  'manifest files of 10 kB': [
    50,
    defineApplyRun((size) =>
      createScratchDirectory(
        Object.fromEntries(createRange(size, (index) => [`${index}.yaml`, buildLargeObject(index)])),
      ),
    ),
  ],
  objects: [
    1000,
    inCluster({}, async (cluster, size) => {
      const file = join(createScratchDirectory(), 'snapshot');
      const snapshot = (verb: string) => measureMs(() => kubeling(['snapshot', verb, file, '--name', cluster.name]));
      return {
        ', applied': await measureMs(() =>
          cluster.apply(createRange(size, (index) => configMap(`small-${index}`, { index: `${index}` }))),
        ),
        ', snapshot save': await snapshot('save'),
        ', reset away': await measureMs(() => cluster.reset()),
        ', snapshot restore': await snapshot('restore'),
      };
    }),
  ],
  'contexts in the kubeconfig': [
    50,
    async (size) => {
      const env = { KUBECONFIG: crowdedKubeconfig(size) };
      const cluster = (verb: string) => measureMs(() => kubeling([verb, 'cluster'], { env }));
      return { ', create': await cluster('create'), ', delete': await cluster('delete') };
    },
  ],
};

export async function measureGrowth() {
  printHeading('Growth: the larger size, and its time over that of a tenth of it (one run each)');
  for (const [name, [size, measure]] of Object.entries(JOBS)) {
    const [small, large] = [await measure(size), await measure(size * 10)];
    for (const [step, ms] of Object.entries(large)) {
      printFigure(`${(size * 10).toLocaleString('en')} ${name}${step}`, ms, 'ms', {
        note: `${(ms / small[step]).toFixed(1)}× of ${Math.round(small[step])} ms`,
      });
    }
  }
}
