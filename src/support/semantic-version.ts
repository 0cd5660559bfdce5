import coerce from 'semver/functions/coerce.js';
import compare from 'semver/functions/compare.js';

/** Accepts partial versions such as `1.30`. A pre-release counts as its release, and other text as 0.0.0. */
const parseRelease = (version: string) => coerce(version) ?? { major: 0, minor: 0, version: '0.0.0' };

export const compareVersions = (left: string, right: string): number =>
  compare(parseRelease(left).version, parseRelease(right).version);

/** Returns `1.34` for `1.34.3`. */
export function getMinorRelease(version: string): string {
  const { major, minor } = parseRelease(version);
  return `${major}.${minor}`;
}

export const isMinorRelease = (version: string): boolean => version === getMinorRelease(version);
