import { isAbsolute, join, posix, relative, resolve } from 'node:path';
import { resolveUserPath } from '../schema/path.ts';
import type { SourceField, Translation } from './translation.ts';

/** A mount in the other tool's container. */
export interface Volume {
  source: SourceField;
  mountPath: string;
  readOnly: boolean;
  /** A path on this machine. Undefined for a directory that exists only inside a kind node. */
  hostPath: string | undefined;
}

export interface ComponentPatch {
  args: { flag: string; value: string; source: SourceField }[];
  volumes: Volume[];
}

/** In a container these open a port to its peers. In a process they would open it to this machine's network. */
const LISTEN_FLAG = /^(bind-address|address|listen-[\w-]+-urls)$/;

export const isInside = (directory: string, path: string): boolean =>
  posix.isAbsolute(path) && !/^\.\.(\/|$)/.test(posix.relative(directory, path));

/** Returns the path on this machine of `path` in the container. */
export const toHostPath = ({ hostPath, mountPath }: Volume, path: string): string | undefined =>
  hostPath && join(hostPath, posix.relative(mountPath, path));

/**
 * Translates a component's extra arguments and volumes. A flag that names a file in a volume gets that file's relative
 * path, which works on every runtime. Any other volume becomes a mount. `fallbackVolumes` never become mounts.
 * Returns the volumes that flags referred to.
 */
export function translateComponentPatch(
  translation: Translation,
  component: string,
  { args, volumes }: ComponentPatch,
  { directory, fallbackVolumes = [] }: { directory: string; fallbackVolumes?: Volume[] },
): Set<Volume> {
  const referenced = new Set<Volume>();
  const translateValue = ({ flag, value }: ComponentPatch['args'][number]) => {
    const volume = [...fallbackVolumes, ...volumes].findLast(({ mountPath }) => isInside(mountPath, value));
    const hostPath = volume && toHostPath(volume, value);
    if (volume && (hostPath || flag === 'audit-log-path')) referenced.add(volume);
    if (!hostPath) return volume && flag === 'audit-log-path' ? '-' : value;
    const path = relative(resolve(directory), resolveUserPath(directory, hostPath));
    return isAbsolute(path) || path.startsWith('..') ? path : `./${path}`;
  };
  for (const [flag, repeats] of Map.groupBy(args, ({ flag }) => flag)) {
    const { source } = repeats[0] as (typeof args)[number];
    const values = repeats.map(translateValue);
    if (LISTEN_FLAG.test(flag)) translation.rejectField(source, 'Remove it: kubeling chooses the listen addresses');
    else
      translation.setField(
        ['components', component, 'extraArgs', flag],
        source,
        values.length > 1 ? values : values[0],
      );
  }
  const unreferenced = volumes.filter((volume) => !referenced.has(volume));
  const mounts = unreferenced.flatMap(({ source, hostPath, mountPath, readOnly }) => {
    if (!hostPath) translation.rejectField(source, 'Its hostPath exists only in a kind node');
    return hostPath ? [{ hostPath, mountPath, readOnly }] : [];
  });
  const [first] = unreferenced;
  if (first && mounts.length) translation.setField(['components', component, 'mounts'], first.source, mounts);
  return referenced;
}
