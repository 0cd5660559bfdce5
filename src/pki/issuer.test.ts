import { createPrivateKey, X509Certificate } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Issuer } from './issuer.ts';
import { Pki } from './store.ts';

const DAY = 86_400_000;
const web = { caName: 'ca', commonName: 'wéb', groups: ['a', 'b'], hosts: ['web', '127.0.0.1', '::1'] } as never;
let directory: string;
let pki: Pki;
const certificate = (name: string) => new X509Certificate(pki.read(`${name}.crt`));

beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), 'kubeling-pki-'));
  pki = new Pki(directory, { durable: false });
  new Issuer(pki).ensure({ web });
});

afterEach(() => {
  vi.useRealTimers();
  rmSync(directory, { recursive: true });
});

test('a certificate has its names, a P-256 key and the signature of only its own CA', () => {
  const leaf = certificate('web');
  expect(leaf.subject).toBe('O=a\nO=b\nCN=wéb');
  expect([leaf.checkHost('web'), leaf.checkIP('127.0.0.1'), leaf.checkIP('::1')]).toEqual(['web', '127.0.0.1', '::1']);
  expect(createPrivateKey(pki.read('web.key')).asymmetricKeyDetails?.namedCurve).toBe('prime256v1');
  expect([leaf.ca, certificate('ca').ca]).toEqual([false, true]);
  expect(leaf.checkIssued(certificate('ca')) && leaf.verify(certificate('ca').publicKey)).toBe(true);
  expect(leaf.verify(certificate('etcd-ca').publicKey)).toBe(false);
  expect(Date.now() - Date.parse(leaf.validFrom)).toBeGreaterThanOrEqual(DAY);
});

test('a current certificate is kept, and a changed or truncated one is reissued', () => {
  const before = pki.read('web.crt');
  new Issuer(pki).ensure({ web });
  expect(pki.read('web.crt')).toBe(before);
  new Issuer(pki).ensure({ web: { ...web, hosts: ['other'] } });
  expect([certificate('web').checkHost('other'), certificate('web').checkHost('web')]).toEqual(['other', undefined]);
  writeFileSync(pki.getPath('web.key'), '');
  new Issuer(pki).ensure({ web: { ...web, hosts: ['other'] } });
  expect(certificate('web').checkPrivateKey(createPrivateKey(pki.read('web.key')))).toBe(true);
});

test.each([350, 9000, -30])('certificates are renewed %i days later, with the same CA key', (days) => {
  const caName = certificate('ca').publicKey;
  vi.useFakeTimers({ now: Date.now() + days * DAY });
  new Issuer(new Pki(directory, { durable: false })).ensure({ web });
  for (const name of ['web', 'ca']) {
    expect(Date.parse(certificate(name).validFrom)).toBeLessThan(Date.now());
    expect(Date.parse(certificate(name).validTo)).toBeGreaterThan(Date.now() + 300 * DAY);
  }
  expect(certificate('web').verify(caName)).toBe(true);
});
