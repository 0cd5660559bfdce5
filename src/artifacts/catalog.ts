import { compareVersions } from '../support/semantic-version.ts';

export type Origin = 'conda' | 'official';

/** One release of one program. */
export interface Release {
  name: string;
  version: string;
}

export interface KnownProgram {
  product: 'kubernetes' | 'etcd' | 'prometheus';
  condaPackage: string;
  versionArgs: string[];
}

const server: KnownProgram = { product: 'kubernetes', condaPackage: 'kubernetes-server', versionArgs: ['--version'] };

/** The programs that kubeling can download, and may run to read their version. */
export const PROGRAMS = new Map<string, KnownProgram>([
  ['kube-apiserver', server],
  ['kube-controller-manager', server],
  ['kube-scheduler', server],
  ['kubectl', { product: 'kubernetes', condaPackage: 'kubernetes-client', versionArgs: ['version', '--client'] }],
  ['etcd', { product: 'etcd', condaPackage: 'etcd', versionArgs: ['--version'] }],
  ['etcdctl', { product: 'etcd', condaPackage: 'etcd', versionArgs: ['version'] }],
  ['prometheus', { product: 'prometheus', condaPackage: 'prometheus', versionArgs: ['--version'] }],
]);

export const isKubernetes = (name: string): boolean => PROGRAMS.get(name)?.product === 'kubernetes';

export const filterPrograms = (test: (program: KnownProgram) => boolean): string[] =>
  [...PROGRAMS].filter(([, program]) => test(program)).map(([name]) => name);

const GO_ARCHITECTURES: Record<string, string> = { x64: 'amd64', ia32: '386', ppc64: 'ppc64le' };

/** Returns this machine's OS and architecture, as release file names spell them. */
export const getPlatform = () => ({
  os: process.platform === 'win32' ? 'windows' : process.platform,
  arch: GO_ARCHITECTURES[process.arch] ?? process.arch,
});

export const getExecutableName = (name: string): string => (getPlatform().os === 'windows' ? `${name}.exe` : name);

/** Pre-releases are never chosen for a minor version. */
export const findLatestVersion = (minor: string, versions: string[]): string | undefined =>
  versions
    .filter((version) => version.startsWith(`${minor}.`) && /^[\d.]+$/.test(version))
    .sort(compareVersions)
    .at(-1);

/**
 * Kubernetes must match exactly. For other programs, selects the nearest older version, or else the nearest newer one.
 */
export function chooseVersion({ name, version }: Release, versions: string[]): string | undefined {
  if (versions.includes(version)) return version;
  if (isKubernetes(name)) return undefined;
  const sorted = versions.toSorted(compareVersions);
  return sorted.findLast((other) => compareVersions(other, version) <= 0) ?? sorted[0];
}
