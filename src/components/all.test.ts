import { resolve } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { loadSettings } from '../config/load.ts';
import { buildSpecs } from './all.ts';
import { renderFlags } from './flags.ts';
import { getEtcdRelease } from './versions.ts';

async function specsFor(
  config = {},
  { kubernetes = '1.34.3', etcd = '3.6.10', ephemeral = false, hasSockets = false } = {},
) {
  const getPlacement = () => ({
    getFilePath: (name: string) => name,
    getDataDirectory: () => 'data',
    listen: () => ({ host: 'localhost', port: 0 }),
    getPeerAddress: (host: string) => ({ host, port: 0 }),
    getHostnames: () => [],
    getSocketPath: hasSockets ? (_owner: string, name: string) => name : undefined,
  });
  const specs = buildSpecs(
    { settings: await loadSettings(config), ephemeral, releases: { kubernetes, etcd }, versions: {} },
    getPlacement,
  );
  return Object.fromEntries(specs.map((spec) => [spec.name, spec]));
}
const flag = (spec, name: string) => spec.args.find((arg) => arg.startsWith(`--${name}=`))?.slice(name.length + 3);
const schedulerConfig = (spec) => JSON.parse(spec.files['scheduler.yaml'].text);
const scheduler = async (own: object, options = {}, rest = {}) =>
  (await specsFor({ components: { 'kube-scheduler': own }, ...rest }, options))['kube-scheduler'];

test('each layer of flags replaces, repeats or removes, and the order is stable', async () => {
  const layer = fc.dictionary(
    fc.constantFrom('a', 'b', 'c'),
    fc.oneof(fc.string(), fc.array(fc.string()), fc.constant(null)),
  );
  const property = fc.property(layer, layer, (ours, theirs) => {
    const expected = ['a', 'b', 'c'].flatMap((name) =>
      [(name in theirs ? theirs[name] : ours[name]) ?? []].flat().map((value) => `--${name}=${value}`),
    );
    expect(renderFlags(ours, theirs)).toEqual(expected);
  });
  await fc.assert(property, { seed: 1 });
});

test('a component with a memory limit keeps the default GOGC', async () => {
  expect((await scheduler({})).env).toEqual({ GOGC: '150' });
  expect((await scheduler({ resources: { limits: { memory: '200Mi' } } })).env).toEqual({});
});

test.each([
  [{}, '1.34.3', 'unix'],
  [{}, '1.24.3', 'https'],
  [{ preset: 'production' }, '1.34.3', 'https'],
  [{ components: { etcd: { extraArgs: { 'listen-client-urls': 'https://0.0.0.0:2379' } } } }, '1.34.3', 'https'],
  [{ components: { etcd: { env: { ETCD_LISTEN_CLIENT_URLS: 'https://0.0.0.0:2379' } } } }, '1.34.3', 'https'],
  [{ components: { 'kube-apiserver': { extraArgs: { 'etcd-servers': 'https://a:2379' } } } }, '1.34.3', 'https'],
])('with %j on %s, the apiserver connects to etcd through %s', async (config, kubernetes, scheme) => {
  const apiserver = (await specsFor(config, { kubernetes, hasSockets: true }))['kube-apiserver'];
  expect(new URL(flag(apiserver, 'etcd-servers')).protocol).toBe(`${scheme}:`);
  expect(flag(apiserver, 'etcd-certfile') !== undefined).toBe(scheme === 'https');
});

test('only an ephemeral cluster skips fsync', async () => {
  expect(flag((await specsFor()).etcd, 'unsafe-no-fsync')).toBeUndefined();
  expect(flag((await specsFor({}, { ephemeral: true })).etcd, 'unsafe-no-fsync')).toBe('true');
});

test('an etcd that would lose its log without fsync keeps it on', async () => {
  expect(flag((await specsFor({}, { ephemeral: true, etcd: '3.4.13' })).etcd, 'unsafe-no-fsync')).toBeUndefined();
});

test.each([
  ['1.34.3', '3.4.16', 'SizeBasedListCostEstimate=false,WatchList=false'],
  ['1.37.0', '3.4.16', 'SizeBasedListCostEstimate=false,WatchList=false'],
  ['1.32.3', '3.5.12', 'WatchList=false'],
  ['1.34.3', '3.4.31', undefined],
  ['1.34.3', '3.6.10', undefined],
  ['1.25.3', '3.4.16', undefined],
])('the gates of Kubernetes %s with etcd %s: %s', async (kubernetes, etcd, gates) => {
  expect(flag((await specsFor({}, { kubernetes, etcd }))['kube-apiserver'], 'feature-gates')).toBe(gates);
});

test('a release newer than the tables is treated as the newest', async () => {
  const [newest, future] = [await specsFor({}, { kubernetes: '1.37.0' }), await specsFor({}, { kubernetes: '1.99.0' })];
  for (const name of ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler']) {
    expect([future[name].args, future[name].files]).toEqual([newest[name].args, newest[name].files]);
  }
  expect(['1.21.2', '1.22.0', '1.33.4', '1.99.0'].map(getEtcdRelease)).toEqual(['3.4.13', '3.5.12', '3.5.24', '3.7.0']);
});

describe('the scheduler', () => {
  test.each(
    Object.entries({
      17: 'v1alpha1',
      18: 'v1alpha2',
      19: 'v1beta1',
      21: 'v1beta1',
      22: 'v1beta2',
      24: 'v1beta3',
      25: 'v1',
      36: 'v1',
    }),
  )('on 1.%s gets a %s config', async (minor, version) => {
    const config = schedulerConfig(await scheduler({}, { kubernetes: `1.${minor}.0` }));
    expect(config.apiVersion).toBe(`kubescheduler.config.k8s.io/${version}`);
  });

  test("keeps the user's values, except for the connection", async () => {
    const config = {
      parallelism: 2,
      clientConnection: { kubeconfig: '/theirs', qps: 7, burst: 8 },
      leaderElection: { leaderElect: true },
    };
    expect(schedulerConfig(await scheduler({ config, burst: 900 }))).toMatchObject({
      parallelism: 2,
      clientConnection: { kubeconfig: 'kubeconfig', qps: 7, burst: 900 },
      leaderElection: { leaderElect: true },
    });
  });

  test.each([
    ['1.20.3', {}, 'CSIMigrationAWS=true'],
    ['1.25.3', {}, 'CSIMigrationAWS=true,InTreePluginAWSUnregister=true'],
    ['1.25.3', { InTreePluginAWSUnregister: false }, 'CSIMigrationAWS=true,InTreePluginAWSUnregister=false'],
    ['1.30.3', {}, 'InTreePluginAWSUnregister=true'],
    ['1.31.4', {}, undefined],
  ])('with the EBS driver on %s and the gates %o gets %s', async (kubernetes, featureGates, gates) => {
    const cloudProvider = { aws: { ebsCSIDriver: { enabled: true } } };
    expect(flag(await scheduler({ featureGates }, { kubernetes }, { cloudProvider }), 'feature-gates')).toBe(gates);
  });

  test('has a plain port only where Kubernetes does', async () => {
    expect((await scheduler({ securePort: false }, { kubernetes: '1.22.4' })).ports.http.defaultPort).toBe(10251);
    await expect(scheduler({ securePort: false }, { kubernetes: '1.23.6' })).rejects.toThrow('anonymousMetrics');
  });

  test("takes the user's log level over the preset's, 0 included", async () => {
    expect(flag(await scheduler({}, {}, { preset: 'production' }), 'v')).toBe('2');
    expect(flag(await scheduler({ logLevel: 0 }, {}, { preset: 'production' }), 'v')).toBe('0');
  });
});

test('several replicas elect a leader', async () => {
  const specs = await specsFor({
    components: { 'kube-scheduler': { replicas: 2 }, 'kube-controller-manager': { replicas: 2 } },
  });
  expect(schedulerConfig(specs['kube-scheduler']).leaderElection.leaderElect).toBe(true);
  expect(flag(specs['kube-controller-manager'], 'leader-elect')).toBe('true');
});

test('each part of an image reference comes from the most specific setting', async () => {
  const images = async (config: object) =>
    Object.values(await specsFor(config))
      .slice(0, 4)
      .map(({ program }) => program.image);
  expect((await images({})).slice(0, 2)).toEqual([
    'registry.k8s.io/etcd:3.6.10-0',
    'registry.k8s.io/kube-apiserver:v1.34.3',
  ]);
  const components = {
    'kube-controller-manager': { image: { repository: 'own.example', name: 'manager', tag: 'dev' } },
    'kube-scheduler': { image: 'whole.example/scheduler:1' },
  };
  expect(await images({ imageRepository: 'all.example', kubeImageRepository: 'kube.example/', components })).toEqual([
    'all.example/etcd:3.6.10-0',
    'kube.example/kube-apiserver:v1.34.3',
    'own.example/manager:dev',
    'whole.example/scheduler:1',
  ]);
});

test('needs that are unknown or circular are rejected', async () => {
  await expect(specsFor({ components: { a: { image: 'a', needs: ['etdc'] } } })).rejects.toThrow('Did you mean etcd?');
  const circle = { a: { image: 'a', needs: ['b'] }, b: { image: 'b', needs: ['a'] } };
  await expect(specsFor({ components: circle })).rejects.toThrow('a → b → a');
});

test.each([
  [{ 'feature-gates': 'A=true,WatchList=true' }, 'A=true,SizeBasedListCostEstimate=false,WatchList=true'],
  [{ '--feature-gates': ['A=true', 'B=false'] }, 'A=true,B=false,SizeBasedListCostEstimate=false,WatchList=false'],
  [{ 'emulated-version': 'kube=1.33' }, 'WatchList=false'],
  [{ 'feature-gates': null }, undefined],
])('with an old etcd, the extraArgs %j yield the gates %s', async (extraArgs, gates) => {
  const specs = await specsFor({ components: { 'kube-apiserver': { extraArgs } } }, { etcd: '3.4.16' });
  expect(flag(specs['kube-apiserver'], 'feature-gates')).toBe(gates);
});

test.each(['docker', 'kubernetes'])('on the %s runtime, a flag with a relative path names a copy', async (runtime) => {
  const extraArgs = { 'token-auth-file': 'package.json', 'oidc-ca-file': '/in/the/container' };
  const apiserver = (await specsFor({ runtime, components: { 'kube-apiserver': { extraArgs } } }))['kube-apiserver'];
  expect(apiserver.files[flag(apiserver, 'token-auth-file')]).toEqual({ hostPath: resolve('package.json') });
  expect(flag(apiserver, 'oidc-ca-file')).toBe('/in/the/container');
});
