import { createPrivateKey, X509Certificate } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { createScratchDirectory } from '../support/kubeling.ts';
import { deployment, namespace } from '../support/objects.ts';

const createObject = (kind: string, name: string, spec: object) => ({
  apiVersion: 'cert-manager.io/v1',
  kind,
  metadata: { name },
  spec,
});
const createCertificate = (name: string, spec: object = {}) =>
  createObject('Certificate', name, {
    secretName: name,
    dnsNames: [`${name}.default.svc`],
    issuerRef: { name: 'self-signed' },
    ...spec,
  });
const ECDSA = { privateKey: { algorithm: 'ECDSA' } };

function createWebhookConfiguration(name: string, annotations: object, webhook: object) {
  const defaults = { name: 'test.example.com', sideEffects: 'None', admissionReviewVersions: ['v1'] };
  return {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name, annotations },
    webhooks: [{ ...defaults, ...webhook }],
  };
}

let cluster: Cluster;
beforeAll(async () => {
  const items = [createObject('Issuer', 'self-signed', { selfSigned: {} }), createCertificate('base')];
  const manifests = [createScratchDirectory({ 'base.json': { apiVersion: 'v1', kind: 'List', items } })];
  cluster = await createCluster({ runtime: 'binary', certManager: true, manifests });
});
afterEach(() => cluster.reset());
afterAll(() => cluster?.delete());

async function readSecret(name: string) {
  const { data } = await cluster.get(`secret/${name}`);
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value)]));
}

async function waitForSecret(name: string) {
  await cluster.waitForCondition(`certificate/${name}`, 'Ready');
  return readSecret(name);
}

/** OpenSSL is the oracle for the certificates. */
async function verifyChain(secret: Record<string, string>, ...flags: string[]) {
  const cwd = createScratchDirectory();
  for (const name of ['tls.crt', 'ca.crt']) writeFileSync(join(cwd, name), secret[name]);
  await execa('openssl', ['verify', '-CAfile', 'ca.crt', '-untrusted', 'tls.crt', ...flags, 'tls.crt'], { cwd });
}

test('a declared Certificate is issued when create returns, and a reset keeps its key', async () => {
  const secret = await readSecret('base');
  const certificate = new X509Certificate(secret['tls.crt']);
  expect(secret['tls.key']).toContain('BEGIN RSA PRIVATE KEY');
  expect(certificate.checkPrivateKey(createPrivateKey(secret['tls.key']))).toBe(true);
  expect([certificate.ca, certificate.validToDate - certificate.validFromDate]).toEqual([false, 90 * 86_400_000]);
  await verifyChain(secret, '-verify_hostname', 'base.default.svc', '-purpose', 'sslserver');

  await cluster.remove('secret/base');
  await cluster.waitFor('certificate/base', ({ status }) => status.revision === 2);
  expect((await readSecret('base'))['tls.key']).not.toBe(secret['tls.key']);
  await cluster.reset();
  await cluster.waitForIdle();
  expect(await readSecret('base')).toEqual(secret);
});

test('a chain of CA issuers is issued in any order, and a changed spec is issued again', async () => {
  const leaf = {
    issuerRef: { name: 'intermediate' },
    commonName: 'leaf',
    subject: { organizations: ['Example'], countries: ['DE'] },
    ipAddresses: ['10.0.0.1'],
    uris: ['spiffe://example/leaf'],
    usages: ['digital signature', 'client auth'],
    privateKey: { algorithm: 'Ed25519', rotationPolicy: 'Never' },
    secretTemplate: { labels: { team: 'a' } },
  };
  await cluster.apply([
    createCertificate('leaf', leaf),
    createObject('Issuer', 'intermediate', { ca: { secretName: 'intermediate' } }),
    createCertificate('intermediate', {
      ...ECDSA,
      isCA: true,
      commonName: 'intermediate',
      issuerRef: { name: 'root', kind: 'ClusterIssuer' },
    }),
    createObject('ClusterIssuer', 'root', { ca: { secretName: 'root' } }),
    createObject('ClusterIssuer', 'bootstrap', { selfSigned: {} }),
    namespace('cert-manager'),
  ]);
  const root = createCertificate('root', {
    isCA: true,
    commonName: 'root',
    issuerRef: { name: 'bootstrap', kind: 'ClusterIssuer' },
  });
  await cluster.apply(root, { namespace: 'cert-manager' });
  const secret = await waitForSecret('leaf');
  await verifyChain(secret, '-verify_ip', '10.0.0.1', '-purpose', 'sslclient', '-x509_strict');
  await expect(verifyChain(secret, '-purpose', 'sslserver')).rejects.toThrow('purpose');
  const { subject, issuer, subjectAltName } = new X509Certificate(secret['tls.crt']);
  expect([subject, issuer, new X509Certificate(secret['ca.crt']).subject]).toEqual([
    'C=DE\nO=Example\nCN=leaf',
    'CN=intermediate',
    'CN=root',
  ]);
  expect(subjectAltName).toContain('URI:spiffe://example/leaf');
  expect((await cluster.get('secret/leaf')).metadata.labels).toMatchObject({ team: 'a' });

  await cluster.patch('certificate/leaf', { spec: { dnsNames: ['other'] } });
  const reissued = await waitForSecret('leaf');
  await verifyChain(reissued, '-verify_hostname', 'other');
  expect(reissued['tls.key']).toBe(secret['tls.key']);
});

test.each([
  ['its issuer is missing', { issuerRef: { name: 'absent' } }, 'The Issuer absent does not exist'],
  ['its issuer is ACME', { issuerRef: { name: 'acme' } }, 'only selfSigned and ca issuers'],
  ["its issuer's Secret is no CA", { issuerRef: { name: 'leaf-as-ca' } }, 'has no CA certificate'],
  ['it is invalid', { duration: '10m' }, 'spec.duration must be at least 1h'],
  ['it asks for a keystore', { keystores: { pkcs12: { create: true } } }, 'does not support keystores'],
  ["its Secret is another Certificate's", { secretName: 'base' }, 'belongs to the Certificate base'],
])('a Certificate is not ready and says why if %s', async (_description, spec, message) => {
  await cluster.apply([
    createObject('Issuer', 'acme', { acme: {} }),
    createObject('Issuer', 'leaf-as-ca', { ca: { secretName: 'base' } }),
  ]);
  await cluster.apply(createCertificate('broken', spec));
  const { status } = await cluster.waitFor('certificate/broken', (certificate) => !!certificate.status);
  expect(status.conditions).toMatchObject([
    { type: 'Ready', status: 'False', message: expect.stringContaining(message) },
  ]);
  await expect(cluster.get('secret/broken')).rejects.toMatchObject({ status: 404 });
});

test('a CA bundle is injected once its Certificate exists, and follows a renewal', async () => {
  const annotations = { 'cert-manager.io/inject-ca-from': 'default/serving' };
  const clientConfig = { service: { namespace: 'default', name: 'serving' } };
  await cluster.apply([createWebhookConfiguration('injected', annotations, { clientConfig })]);
  const waitForBundle = (ca: string) =>
    cluster.waitFor(
      'validatingwebhookconfiguration/injected',
      ({ webhooks }) => webhooks[0].clientConfig.caBundle === btoa(ca),
    );
  await cluster.apply(createCertificate('serving', ECDSA));
  const { 'ca.crt': ca } = await waitForSecret('serving');
  await waitForBundle(ca);
  await cluster.patch('certificate/serving', { spec: { duration: '24h' } });
  const { 'ca.crt': renewed } = await waitForSecret('serving');
  expect(renewed).not.toBe(ca);
  await waitForBundle(renewed);
});

test("the stand-in answers the webhook of cert-manager's simulated pods", async () => {
  const containers = [{ name: 'webhook', image: 'quay.io/jetstack/cert-manager-webhook:v1.19.0' }];
  const webhook = deployment('webhook', 1, { spec: { containers } });
  const selector = webhook.spec.selector.matchLabels;
  await cluster.apply([
    webhook,
    { apiVersion: 'v1', kind: 'Service', metadata: { name: 'webhook' }, spec: { selector, ports: [{ port: 443 }] } },
  ]);
  await cluster.waitForRollout('deployment/webhook');
  await cluster.apply(
    createWebhookConfiguration(
      'cert-manager',
      {},
      {
        clientConfig: { service: { namespace: 'default', name: 'webhook', path: '/validate' } },
        rules: [
          { apiGroups: ['cert-manager.io'], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources: ['*/*'] },
        ],
      },
    ),
  );
  const applyInvalid = () => cluster.apply(createCertificate('invalid', { dnsNames: [] })).then(() => '', String);
  await expect.poll(applyInvalid, { timeout: 30_000 }).toContain('denied the request: spec needs a commonName');
  await cluster.apply(createCertificate('valid', ECDSA));
  await cluster.waitForCondition('certificate/valid', 'Ready');
});
