import { type Cluster, createCluster, type Metrics } from 'kubeling';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { kubectl, kubeling, runtimeConfig } from '../support/kubeling.ts';
import { deployment } from '../support/objects.ts';

const COMPONENTS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'simulator'];
const POLL_OPTIONS = { timeout: 60_000, interval: 200 };

let cluster: Cluster;

beforeAll(async () => {
  cluster = await createCluster({ ...runtimeConfig, prometheus: { enabled: true, scrapeInterval: '1s' } });
});
afterAll(() => cluster?.delete());

async function queryPrometheus(path: string, query: Record<string, string> = {}) {
  const response = await fetch(`${await cluster.prometheusUrl()}/api/v1/${path}?${new URLSearchParams(query)}`);
  return (await response.json()).data;
}

test('the summary has the CPU and memory of every component', async () => {
  const { stdout } = await kubeling(['metrics', '--name', cluster.name, '-o', 'json']);
  const { components } = JSON.parse(stdout as string);
  expect(Object.keys(components).sort()).toEqual([...COMPONENTS, 'prometheus'].sort());
  for (const name of Object.keys(components)) {
    expect(components[name].cpuCores, name).toBeGreaterThan(0);
    expect(components[name].memoryBytes, name).toBeGreaterThan(5e6);
  }
});

test('Prometheus has every other component up, over TLS', async () => {
  const listTargets = async () =>
    (await queryPrometheus('targets')).activeTargets
      .map(
        ({ scrapePool, scrapeUrl, health, lastError }) =>
          `${scrapePool} ${scrapeUrl.split(':')[0]} ${health}${lastError}`,
      )
      .sort();
  await expect.poll(listTargets, POLL_OPTIONS).toEqual(COMPONENTS.map((name) => `${name} https up`));
});

test('Prometheus may scrape, and nothing else', async () => {
  const checkPermission = (...request: string[]) =>
    kubectl(cluster, ['auth', 'can-i', '--as=kubeling:prometheus', ...request], { reject: false });
  expect(
    await Promise.all([
      checkPermission('get', '/metrics'),
      checkPermission('list', 'pods'),
      checkPermission('get', '/logs'),
    ]),
  ).toEqual(['yes', 'no', 'no']);
});

test('quantiles agree with histogram_quantile on the same samples', async () => {
  await cluster.apply(deployment('web', 30));
  await cluster.waitFor('deployment/web', ({ status }) => status?.readyReplicas === 30);

  // With all pods placed these histograms stand still, so both sides come to hold the same samples.
  const cases: [string, string, Record<string, string>][] = [
    ['kube-scheduler', 'scheduler_scheduling_attempt_duration_seconds', {}],
    ['kube-scheduler', 'scheduler_framework_extension_point_duration_seconds', {}],
    ['kube-apiserver', 'apiserver_request_duration_seconds', { verb: 'POST', resource: 'pods' }],
  ];
  for (const [job, name, labels] of cases) {
    const selector = Object.entries({ job, ...labels }).map(([label, value]) => `${label}="${value}"`);
    const queryValue = async (query: string) => Number((await queryPrometheus('query', { query })).result[0]?.value[1]);
    let ours!: Metrics;
    const computeDifference = async () => {
      ours = await cluster.metrics(job);
      return ours.sum(`${name}_count`, labels) - (await queryValue(`sum(${name}_count{${selector}})`));
    };
    await expect.poll(computeDifference, POLL_OPTIONS).toBe(0);
    for (const q of [0.01, 0.5, 0.9, 0.99, 1]) {
      const expected = await queryValue(`histogram_quantile(${q}, sum by (le) (${name}_bucket{${selector}}))`);
      expect(expected).toBeGreaterThan(0);
      expect(ours.quantile(q, name, labels), `${name} at ${q}`).toBeCloseTo(expected, 12);
    }
  }
});
