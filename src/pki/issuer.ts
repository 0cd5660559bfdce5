import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  hash,
  type KeyObject,
  randomBytes,
  X509Certificate,
} from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import type { CaName, CertificateRequest } from '../spec/component.ts';
import { logIgnoredError } from '../support/debug.ts';
import { getErrorCode } from '../support/errors.ts';
import { writePrivateFile } from '../support/files.ts';
import type { Pki } from './store.ts';
import { type CertificateSubject, signCertificate } from './x509.ts';

const CA_NAMES: CaName[] = ['ca', 'etcd-ca', 'front-proxy-ca', 'gateway-ca'];
const DAY_MS = 86_400_000;
const LIFETIME_DAYS = { ca: 3650, leaf: 365 };
const RENEW_DAYS_BEFORE = 30;

const generateKey = () => generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
// SEC1, since the apiserver rejects an EC service-account key in PKCS#8.
const exportPem = (key: KeyObject) => key.export({ type: 'sec1', format: 'pem' }).toString();

/** A serial number starts with a hash of the request, which shows whether the certificate still matches it. */
const computeSerialPrefix = (request: object) => `01${hash('sha256', JSON.stringify(request)).slice(0, 14)}`;

/** Generates a cluster's keys and certificates. */
export class Issuer {
  readonly #pki: Pki;
  readonly #persistentKeys = new Map<string, KeyObject>();

  constructor(pki: Pki) {
    this.#pki = pki;
  }

  /** Generates the CAs, the service-account key and the requested certificates, where missing, changed or expiring. */
  ensure(requests: Record<string, CertificateRequest>): void {
    for (const caName of CA_NAMES) {
      const subject = this.#getCa(caName);
      // A CA is renewed with the same key, so that the certificates it issued stay valid.
      if (!this.#isCurrent(caName, {})) {
        writePrivateFile(this.#pki.getPath(`${caName}.crt`), createCertificate({}, { subject }, LIFETIME_DAYS.ca));
      }
    }
    const publicKey = createPublicKey(this.#getPersistentKey('sa')).export({ type: 'spki', format: 'pem' });
    writePrivateFile(this.#pki.getPath('sa.pub'), publicKey);
    for (const [name, request] of Object.entries(requests))
      if (!this.#isCurrent(name, request)) this.#store(name, this.issue(request));
  }

  /** Writes a key and its certificate as NAME.key and NAME.crt. */
  #store(name: string, { cert, key }: { cert: string; key: string }): void {
    writePrivateFile(this.#pki.getPath(`${name}.key`), key);
    writePrivateFile(this.#pki.getPath(`${name}.crt`), cert);
  }

  /** Returns a certificate for the key NAME.key, which is generated only if it is missing. */
  reissue(name: 'lease', request: CertificateRequest): string {
    return this.issue(request, this.#getPersistentKey(name)).cert;
  }

  /** A certificate and its key, by default a new one. Neither is stored. */
  issue(request: CertificateRequest, key: KeyObject = generateKey()): { cert: string; key: string } {
    const { caName, hosts, ...name } = request;
    const subject = { ...name, key };
    const cert = createCertificate(request, { subject, issuer: this.#getCa(caName), hosts }, LIFETIME_DAYS.leaf);
    return { cert, key: exportPem(subject.key) };
  }

  #getCa(name: CaName): CertificateSubject {
    return { commonName: `kubeling-${name}`, key: this.#getPersistentKey(name) };
  }

  /** Only these keys must survive a power failure: everything else can be regenerated from them. */
  #getPersistentKey(name: CaName | 'sa' | 'lease'): KeyObject {
    let key = this.#persistentKeys.get(name);
    if (key) return key;
    const path = this.#pki.getPath(`${name}.key`);
    if (existsSync(path)) key = createPrivateKey(readFileSync(path));
    else {
      key = generateKey();
      writePrivateFile(path, exportPem(key), { durable: this.#pki.durable });
    }
    this.#persistentKeys.set(name, key);
    return key;
  }

  #isCurrent(name: string, request: object): boolean {
    try {
      const certificate = new X509Certificate(this.#pki.read(`${name}.crt`));
      return (
        certificate.serialNumber.toLowerCase().startsWith(computeSerialPrefix(request)) &&
        Date.parse(certificate.validFrom) < Date.now() &&
        Date.parse(certificate.validTo) > Date.now() + RENEW_DAYS_BEFORE * DAY_MS &&
        certificate.checkPrivateKey(createPrivateKey(this.#pki.read(`${name}.key`)))
      );
    } catch (error) {
      // The file is missing, or was truncated by a crash.
      if (getErrorCode(error) !== 'ENOENT') logIgnoredError(`read certificate ${name}`)(error);
      return false;
    }
  }
}

function createCertificate(
  request: object,
  parties: { subject: CertificateSubject; issuer?: CertificateSubject; hosts?: string[] },
  days: number,
): string {
  return signCertificate({
    ...parties,
    serial: Buffer.concat([Buffer.from(computeSerialPrefix(request), 'hex'), randomBytes(10)]),
    // A container's clock may be behind this machine's.
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + days * DAY_MS),
  });
}
