import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { inspect } from 'node:util';
import * as fc from 'fast-check';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { HttpClient } from '../kube/http.ts';
import { Issuer } from '../pki/issuer.ts';
import { Pki } from '../pki/store.ts';
import { createCredentialsProvider, loadKubeconfig } from './credentials.ts';
import { readConnection } from './read.ts';

let directory: string;
beforeEach(() => {
  directory = fs.mkdtempSync(join(tmpdir(), 'kubeling-loading-'));
  vi.stubEnv('KUBERNETES_SERVICE_HOST', '');
});
afterEach(() => {
  vi.unstubAllEnvs();
  fs.rmSync(directory, { recursive: true });
});

function writeFile(name: string, text: string) {
  fs.writeFileSync(join(directory, name), text);
  return join(directory, name);
}

const renderConfig = (name: string, user: object = { token: name }) =>
  stringify({
    'current-context': name,
    clusters: [{ name: 'shared', cluster: { server: `https://${name}.invalid` } }],
    contexts: [{ name, context: { cluster: 'shared', user: 'shared' } }],
    users: [{ name: 'shared', user }],
  });

test('the first file wins, and missing, empty and repeated files are ignored', async () => {
  for (const name of ['dev', 'prod']) writeFile(name, renderConfig(name));
  writeFile('empty', '');
  const fileLists = fc.array(fc.constantFrom('dev', 'prod', 'empty', 'missing'), { minLength: 1, maxLength: 5 });
  const property = fc.property(fileLists, async (names) => {
    vi.stubEnv('KUBECONFIG', names.map((name) => join(directory, name)).join(delimiter));
    const expected = names.find((name) => name === 'dev' || name === 'prod');
    const config = await loadKubeconfig();
    expect(config.currentContext).toBe(expected);
    expect(config.getCurrentCluster()?.server).toBe(expected && `https://${expected}.invalid`);
    expect(config.getCurrentUser()?.token).toBe(expected);
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test('tokenFile and an exec command are relative to the file that names them', async () => {
  writeFile('token', 'from-file');
  const path = writeFile('dev', renderConfig('dev', { tokenFile: 'token' }));
  expect((await createCredentialsProvider(await loadKubeconfig(path))()).headers.Authorization).toBe(
    'Bearer from-file',
  );
  for (const [command, expected] of [
    ['./login', join(directory, 'login')],
    ['login', 'login'],
  ]) {
    const config = await loadKubeconfig(writeFile('dev', renderConfig('dev', { exec: { command } })));
    expect(config.getCurrentUser().exec.command).toBe(expected);
  }
});

test('both readers accept a byte-order mark, a duplicate key and a second document', async () => {
  const path = writeFile('dev', `\uFEFFcurrent-context: old\n${renderConfig('dev')}---\n${renderConfig('prod')}`);
  expect((await loadKubeconfig(path)).getCurrentCluster().server).toBe('https://dev.invalid');
  expect(readConnection(path).server).toBe('https://dev.invalid');
});

test('a parse error does not include the file content, even in its cause', async () => {
  const error = await loadKubeconfig(writeFile('dev', 'token: hunter2\nusers: ]\n')).catch((error) => error);
  expect(error.message).toContain('dev:2');
  expect(inspect(error)).not.toContain('hunter2');
});

test('a rotated client certificate is presented after the credentials expire', async () => {
  const pki = new Pki(directory, { durable: false });
  const issuer = new Issuer(pki);
  const rotateCertificate = (commonName: string) => issuer.ensure({ client: { caName: 'ca', commonName } });
  rotateCertificate('first');
  const serving = issuer.issue({ caName: 'ca', commonName: 'server', hosts: ['127.0.0.1'] });
  await using server = createServer({ ...serving, ca: pki.read('ca.crt'), requestCert: true }, (request, response) =>
    response.end(request.socket.getPeerCertificate().subject.CN),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${server.address().port}`;
  const config = renderConfig('dev', { 'client-certificate': 'client.crt', 'client-key': 'client.key' });
  const path = writeFile('dev', config.replace('https://dev.invalid', `${url}\n      certificate-authority: ca.crt`));
  const client = new HttpClient(
    { server: url },
    { credentials: createCredentialsProvider(await loadKubeconfig(path)) },
  );
  const getClientName = async () => (await client.send('GET', '/')).body.toString();

  expect(await getClientName()).toBe('first');
  rotateCertificate('second');
  vi.useFakeTimers({ now: Date.now() + 60_000, toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  expect(await getClientName()).toBe('second');
});
