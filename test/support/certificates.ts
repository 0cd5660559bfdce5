import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import { ADMIN_CERTIFICATES } from '../../src/cluster/control-plane.ts';
import { Issuer } from '../../src/pki/issuer.ts';
import { Pki } from '../../src/pki/store.ts';
import { getStateDirectory } from './inspect.ts';

/** Replaces a stopped cluster's certificates with ones that expired long ago. */
export function backdateCertificates(name: string): void {
  const directory = getStateDirectory(name);
  const { specs } = JSON.parse(readFileSync(join(directory, 'cluster.json'), 'utf8'));
  const requests = Object.assign({}, ADMIN_CERTIFICATES, ...specs.map(({ certificates }) => certificates));
  vi.useFakeTimers({ now: new Date('2001-01-01'), toFake: ['Date'] });
  new Issuer(new Pki(join(directory, 'pki'), { durable: false })).ensure(requests);
  vi.useRealTimers();
  expect(new X509Certificate(readFileSync(join(directory, 'pki/ca.crt'))).validTo).toContain('2010');
}
