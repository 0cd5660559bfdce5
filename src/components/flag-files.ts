import { basename } from 'node:path';
import type { FileSource } from '../spec/component.ts';
import type { BuildContext } from './builder.ts';

/**
 * Adds the files that extraArgs names by a relative path to the component's files, so that a change restarts it and a
 * container receives a copy. A process keeps the original path, which preserves hot reload and relative references.
 */
export function attachFlagFiles(
  { settings, overrides, placement }: BuildContext,
  args: string[],
): { args: string[]; files: Record<string, FileSource> } {
  const files: Record<string, FileSource> = {};
  const placedArgs = args.map((arg) => {
    const index = overrides.inputFiles?.indexOf(arg.slice(arg.indexOf('=') + 1)) ?? -1;
    const hostPath = overrides.inputFiles?.[index];
    if (!hostPath) return arg;
    const name = `extra-args/${index}-${basename(hostPath).replace(/[^\w.-]/g, '_')}`;
    files[name] = { hostPath };
    return settings.runtime === 'binary' ? arg : arg.slice(0, -hostPath.length) + placement.getFilePath(name);
  });
  return { args: placedArgs, files };
}
