import { listClusters } from 'kubeling';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createScratchDirectory, createUniqueName, kubeling, writeConfigFile } from '../support/kubeling.ts';
import { docker, inspectContainers, listOwnedResources, NOTHING, startEngineProxy } from './support/engine.ts';
import { LOGIN, startRegistry } from './support/registry.ts';

let registry: Awaited<ReturnType<typeof startRegistry>>;
let online: Record<string, string>;

beforeAll(async () => {
  registry = await startRegistry('registry.k8s.io/kube-scheduler:v1.34.3');
  const DOCKER_HOST = await docker('context', 'inspect', '--format', '{{.Endpoints.docker.Host}}');
  const DOCKER_CONFIG = createScratchDirectory({ 'config.json': { auths: { [registry.host]: { auth: LOGIN } } } });
  online = { DOCKER_HOST, DOCKER_CONFIG, KUBELING_OFFLINE: '' };
});

afterAll(() => registry.close());

const withScheduler = (settings: object) => [
  '--config',
  writeConfigFile({ components: { 'kube-scheduler': settings } }),
];

test("a missing image is pulled with the user's login, is known by its real version, and is not asked twice", async () => {
  const name = createUniqueName();
  const image = `${registry.host}/good:v1.99.0`;
  const config = withScheduler({ image });
  const { stderr } = await kubeling(['create', 'cluster', '--name', name, ...config], { env: online });
  try {
    expect(stderr).toContain(image);
    expect((await inspectContainers(name))['kube-scheduler'].Config.Image).toBe(image);
    const { stdout } = await kubeling(['get', 'artifacts', '--name', name, '-o', 'json']);
    expect(JSON.parse(stdout as string)).toContainEqual(
      expect.objectContaining({ location: image, version: '1.34.3' }),
    );

    const proxy = await startEngineProxy(`${createScratchDirectory()}/engine.sock`);
    const requests: string[] = [];
    proxy.onRequest = (request) => requests.push(request);
    await kubeling(['fetch', ...config], { env: { ...online, DOCKER_HOST: proxy.url } });
    expect(requests).toContain(`GET /images/${image}/json`);
    expect(requests.filter((request) => !request.startsWith('GET '))).toEqual([]);
  } finally {
    await kubeling(['delete', 'cluster', '--name', name]);
    await docker('rmi', image);
  }
});

test.each([
  ['the registry lacks it', 'absent', {}, /could not pull .*absent:v1.*(manifest unknown|not found)/s],
  ['a layer is corrupt', 'corrupt', {}, /could not pull .*corrupt:v1.*(verification|digest)/is],
  [
    'the user has not logged in',
    'good',
    { DOCKER_CONFIG: createScratchDirectory() },
    /could not pull .*good:v1.*docker login/s,
  ],
  ['kubeling is offline', 'good', { KUBELING_OFFLINE: '1' }, /lacks the image .*good:v1, and KUBELING_OFFLINE is set/],
])('create names the image and leaves nothing when %s', async (_, repository, env, message) => {
  const name = createUniqueName();
  const config = withScheduler({ image: `${registry.host}/${repository}:v1` });
  const options = { env: { ...online, ...env }, reject: false };
  const { exitCode, stderr } = await kubeling(['create', 'cluster', '--name', name, ...config], options);
  expect(stderr).toMatch(message);
  expect(exitCode).toBe(1);
  expect(await listOwnedResources(name)).toEqual(NOTHING);
  expect(await listClusters()).toEqual([]);
});

test('an image without the program fails the create, and leaves no resources', async () => {
  const name = createUniqueName();
  const config = withScheduler({ image: 'registry.k8s.io/kube-apiserver:v1.34.3' });
  const { stderr } = await kubeling(['create', 'cluster', '--name', name, ...config], { reject: false });
  expect(stderr).toMatch(/could not run kube-scheduler from registry.k8s.io\/kube-apiserver.*not found/s);
  expect(await listOwnedResources(name)).toEqual(NOTHING);
});

test('get artifacts lists the images with no engine', async () => {
  const env = { DOCKER_HOST: `unix://${createScratchDirectory()}/none.sock` };
  const { stdout } = await kubeling(['get', 'artifacts', '--config', writeConfigFile(), '-o', 'json'], { env });
  expect(JSON.parse(stdout as string).map(({ location }) => location)).toEqual([
    'registry.k8s.io/etcd:3.6.10-0',
    'registry.k8s.io/kube-apiserver:v1.34.3',
    'registry.k8s.io/kube-controller-manager:v1.34.3',
    'registry.k8s.io/kube-scheduler:v1.34.3',
    'docker.io/library/node:26-slim',
  ]);
});

test('a minor version means the newest patch that the engine has', async () => {
  const tags = ['v1.98.2', 'v1.98.10'].map((tag) => `${registry.host}/kube-apiserver:${tag}`);
  for (const tag of tags) await docker('tag', 'registry.k8s.io/kube-apiserver:v1.34.3', tag);
  try {
    const { stdout } = await kubeling(['get', 'artifacts', '--config', writeConfigFile({ kubeVersion: '1.98' })]);
    expect(stdout).toContain('kube-scheduler:v1.98.10');
  } finally {
    await docker('rmi', ...tags);
  }
});
