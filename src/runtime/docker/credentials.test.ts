import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { findRegistryCredentials, getRegistry } from './credentials.ts';

const HUB = 'https://index.docker.io/v1/';
const { signal } = new AbortController();
let directory: string;

const configure = (config: object) => writeFileSync(join(directory, 'config.json'), JSON.stringify(config));
const addHelper = (name: string, script: string) =>
  writeFileSync(join(directory, `docker-credential-${name}`), `#!/bin/sh\n${script}`, { mode: 0o755 });

beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), 'kubeling-docker-'));
  vi.stubEnv('DOCKER_CONFIG', directory);
  vi.stubEnv('PATH', directory + delimiter + process.env.PATH);
});

afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(directory, { recursive: true });
});

test.each([
  ['node:22', HUB],
  ['team/app:1.0', HUB],
  ['docker.io/library/node', HUB],
  ['registry.k8s.io/etcd:3.6.10-0', 'registry.k8s.io'],
  ['localhost/app', 'localhost'],
  ['mirror:5000/team/app@sha256:00', 'mirror:5000'],
])('%s is in %s', (reference, registry) => {
  expect(getRegistry(reference)).toBe(registry);
});

test('an entry of config.json goes to its own registry alone', async () => {
  configure({ auths: { 'https://mirror.test/v2/': { auth: btoa('me:pass:word') } } });
  const login = { serveraddress: 'mirror.test', username: 'me', password: 'pass:word' };
  expect(await findRegistryCredentials('mirror.test/app', signal)).toEqual(login);
  expect(await findRegistryCredentials('other.test/app', signal)).toBeUndefined();
});

test("a registry's own helper wins over the store", async () => {
  addHelper('store', `echo '{"Username":"me","Secret":"'"$(cat)"'"}'`);
  addHelper('cloud', `echo '{"Username":"<token>","Secret":"fresh"}'`);
  configure({ credsStore: 'store', credHelpers: { 'cloud.test': 'cloud' } });
  expect(await findRegistryCredentials('node', signal)).toEqual({ serveraddress: HUB, username: 'me', password: HUB });
  expect(await findRegistryCredentials('cloud.test/app', signal)).toEqual({
    serveraddress: 'cloud.test',
    identitytoken: 'fresh',
  });
});

test.each(['empty', 'not-installed'])('with a helper that is %s, the pull is anonymous', async (credsStore) => {
  addHelper('empty', 'echo credentials not found in native keychain; exit 1');
  configure({ credsStore });
  expect(await findRegistryCredentials('node', signal)).toBeUndefined();
});
