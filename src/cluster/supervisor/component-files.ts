import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import type { ComponentSpec, FileSource } from '../../spec/component.ts';
import { resolveDistFile } from '../../support/files.ts';
import { mapValues } from '../../support/records.ts';
import { createReadError } from '../../support/user-file.ts';
import type { ControlPlane } from '../control-plane.ts';

function readFileSource({ pki }: ControlPlane, source: FileSource): Buffer {
  if ('text' in source) return Buffer.from(source.text);
  if ('bundle' in source) return readFileSync(resolveDistFile(source.bundle));
  if ('hostPath' in source) return readHostFile(source.hostPath);
  const credential = readFileSync(pki.getPath(source.credential));
  return source.appendedPath
    ? Buffer.concat([credential, readHostFile(source.appendedPath), Buffer.from('\n')])
    : credential;
}

function readHostFile(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (cause) {
    throw createReadError(path, cause);
  }
}

export const readComponentFiles = (controlPlane: ControlPlane, spec: ComponentSpec): Record<string, Buffer> =>
  mapValues(spec.files, (source) => {
    const extraTrustedCertificates = ('credential' in source && source.extraTrustedCertificates) || [];
    const paths = extraTrustedCertificates.map((credential) => controlPlane.pki.getPath(credential)).filter(existsSync);
    return Buffer.concat([readFileSource(controlPlane, source), ...paths.map((path) => readFileSync(path))]);
  });

/** Returns a digest of a component's start inputs: its spec, its files and its program. */
export function computeFingerprint(controlPlane: ControlPlane, spec: ComponentSpec): string {
  const { version, digest } = controlPlane.record.artifacts[spec.name] ?? {};
  const hash = createHash('sha256').update(JSON.stringify([spec, version, digest]));
  for (const source of Object.values(spec.files)) hash.update(readFileSource(controlPlane, source));
  return hash.digest('hex').slice(0, 16);
}

/** A component that was never started has no fingerprint, and is not running. */
export function isOutdated(controlPlane: ControlPlane, spec: ComponentSpec): boolean {
  const { fingerprints } = controlPlane.record;
  return Object.hasOwn(fingerprints, spec.name) && fingerprints[spec.name] !== computeFingerprint(controlPlane, spec);
}
