// The differential test: each case of the corpus must end in the same status and events under the host's real kubelet and
// under the simulator. docs/simulation.md lists the differences that the normalization removes.
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { FEATURE_GATES, KUBE_VERSION } from '../../scripts/sandbox/host-node.ts';
import { ApiClient } from '../../src/kube/api.ts';
import { readConnection } from '../../src/kubeconfig/read.ts';
import { admin } from './host.ts';
import { CORPUS, NODE_NAME } from './oracle/corpus.ts';
import { getNamespace, Observer } from './oracle/observer.ts';

/** A kubelet retries a container that it could not create only every 10 to 15 s. */
const POLL_OPTIONS = { timeout: 150_000, interval: 100 };
vi.setConfig({ maxConcurrency: 40, testTimeout: 360_000 });

const controller = new AbortController();
let cluster: Cluster;
let kubelet: Observer;
let simulator: Observer;

beforeAll(async () => {
  cluster = await createCluster({
    runtime: 'binary',
    kubeVersion: KUBE_VERSION,
    featureGates: FEATURE_GATES,
    nodes: 0,
  });
  const { allocatable } = (await admin.get(`/api/v1/nodes/${NODE_NAME}`)).status;
  await cluster.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name: NODE_NAME }, status: { allocatable } });
  kubelet = new Observer(admin, controller.signal);
  simulator = new Observer(new ApiClient(readConnection(cluster.kubeconfigPath)), controller.signal);
});

afterAll(async () => {
  controller.abort();
  await cluster?.delete();
  for (const { name } of CORPUS) await admin.delete(`/api/v1/namespaces/${getNamespace(name)}/pods`);
});

function isSubsequence(part: string[], whole: string[]): boolean {
  let offset = 0;
  return part.every((item) => {
    offset = whole.indexOf(item, offset) + 1;
    return offset > 0;
  });
}

test.concurrent.for(CORPUS)('$name', async ({ name, steps }, { expect }) => {
  const namespace = getNamespace(name);
  for (const observer of [kubelet, simulator]) await observer.createNamespace(namespace);
  for (const step of steps) {
    for (const observer of [kubelet, simulator]) await observer.runStep(namespace, step);
    await vi.waitFor(() => {
      const [real, simulated] = [kubelet.getReport(namespace), simulator.getReport(namespace)];
      expect(real.summary).toBe(step.expected);
      expect(real.status.observedGeneration).toBeGreaterThanOrEqual(real.generation);
      // A container that is not created yet looks like one that never will be, until its Warning is recorded.
      if (step.expected.endsWith('ContainerCreating')) expect(real.events.join()).toContain('Warning');
      expect(simulated).toEqual(real);
    }, POLL_OPTIONS);
  }
  // The simulator skips the states that only reflect delays, and adds none.
  const [real, simulated] = [kubelet.getTransitions(namespace), simulator.getTransitions(namespace)];
  expect(isSubsequence(simulated, real), `${simulated.join(' | ')}\nis not part of\n${real.join(' | ')}`).toBe(true);
});

test('the corpus has at least 60 cases', () => expect(CORPUS.length).toBeGreaterThanOrEqual(60));
