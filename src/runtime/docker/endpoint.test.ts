import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { findEndpoint, parseEndpointAddress } from './endpoint.ts';

let directory: string;

function write(name: string, content: object | string) {
  mkdirSync(dirname(join(directory, name)), { recursive: true });
  writeFileSync(join(directory, name), typeof content === 'string' ? content : JSON.stringify(content));
}

const idOf = (context: string) => createHash('sha256').update(context).digest('hex');

const addContext = (name: string, Host: string) =>
  write(`contexts/meta/${idOf(name)}/meta.json`, { Name: name, Endpoints: { docker: { Host } } });

beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), 'kubeling-docker-'));
  vi.stubEnv('DOCKER_CONFIG', directory);
  for (const name of ['DOCKER_HOST', 'DOCKER_CONTEXT', 'DOCKER_TLS_VERIFY', 'DOCKER_CERT_PATH']) vi.stubEnv(name, '');
});

afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(directory, { recursive: true });
});

test('DOCKER_HOST wins over DOCKER_CONTEXT, which wins over the current context', () => {
  addContext('current', 'unix:///current.sock');
  addContext('named', 'unix:///named.sock');
  write('config.json', { currentContext: 'current' });
  expect(findEndpoint()).toEqual({ url: 'unix:///current.sock', origin: 'the Docker context "current"' });
  vi.stubEnv('DOCKER_CONTEXT', 'named');
  expect(findEndpoint().url).toBe('unix:///named.sock');
  vi.stubEnv('DOCKER_HOST', 'unix:///host.sock');
  expect(findEndpoint()).toEqual({ url: 'unix:///host.sock', origin: 'DOCKER_HOST' });
});

test.each(['', '{broken', '{"currentContext":"default"}'])('a config.json of %j selects the usual socket', (text) => {
  write('config.json', text);
  expect(findEndpoint().origin).toBe('the usual socket');
});

test('a selected context that is missing is named', () => {
  vi.stubEnv('DOCKER_CONTEXT', 'gone');
  expect(findEndpoint).toThrow(/context "gone" is selected, but .* does not have it/);
});

test('certificates come from the context, or from DOCKER_CERT_PATH', () => {
  addContext('secure', 'tcp://127.0.0.1:2376');
  write(`contexts/tls/${idOf('secure')}/docker/ca.pem`, '');
  vi.stubEnv('DOCKER_CONTEXT', 'secure');
  expect(findEndpoint().tlsDirectory).toBe(join(directory, 'contexts/tls', idOf('secure'), 'docker'));
  vi.stubEnv('DOCKER_HOST', 'localhost');
  vi.stubEnv('DOCKER_TLS_VERIFY', '1');
  vi.stubEnv('DOCKER_CERT_PATH', join(directory, 'certs'));
  expect(findEndpoint()).toMatchObject({ url: 'tcp://localhost', tlsDirectory: join(directory, 'certs') });
  expect(parseEndpointAddress(findEndpoint())).toEqual({ host: 'localhost', port: 2376 });
});

test.each([
  ['unix:///home/zoë m/docker.sock', { socketPath: '/home/zoë m/docker.sock' }],
  ['npipe:////./pipe/docker_engine', { socketPath: '//./pipe/docker_engine' }],
  ['tcp://127.0.0.1:12375', { host: '127.0.0.1', port: 12375 }],
])('%s is on this machine', (url, address) => {
  expect(parseEndpointAddress({ url, origin: 'DOCKER_HOST' })).toEqual(address);
});

test.each(['ssh://me@builder.invalid', 'tcp://builder.invalid:2376'])('%s is rejected, with the reason', (url) => {
  expect(() => parseEndpointAddress({ url, origin: 'DOCKER_HOST' })).toThrow(/must be on this machine/);
});
