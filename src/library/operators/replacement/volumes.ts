// Writes a container's volumes into directories, and keeps them up to date.
import { chmodSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import type { KubeObject } from '../../../kube/objects.ts';
import { logIgnoredError } from '../../../support/debug.ts';
import { UsageError } from '../../../support/errors.ts';
import { expandVariables } from '../../../support/replacement.ts';
import { readDownwardValue } from './downward-api.ts';
import type { BindMount } from './mount-namespace.ts';
import { MissingSourceError, type PodSources } from './pod-sources.ts';

/** By relative path. */
type Files = Map<string, { content: Buffer; mode: number }>;

const DATA_LINK = '..data';

/** Returns the sources of a volume whose content comes from the API, or undefined for any other. */
const listProjections = (volume: KubeObject): KubeObject[] | undefined =>
  volume.projected
    ? (volume.projected.sources ?? [])
    : (volume.secret ?? volume.configMap ?? volume.downwardAPI) && [volume];

async function readFiles(sources: PodSources, container: KubeObject, volume: KubeObject): Promise<Files> {
  const { defaultMode = 0o644 } = volume.projected ?? volume.secret ?? volume.configMap ?? volume.downwardAPI;
  const files: Files = new Map();
  // In a container, the process may read a file through the pod's fsGroup. Here it is the owner.
  const addFile = ({ path, mode = defaultMode }: { path: string; mode?: number }, content: Buffer | string) =>
    files.set(path, { content: Buffer.from(content), mode: mode | 0o400 });
  for (const { secret, configMap, downwardAPI, serviceAccountToken } of listProjections(volume) ?? []) {
    if (serviceAccountToken) addFile(serviceAccountToken, await sources.getToken(serviceAccountToken));
    else if (downwardAPI) {
      for (const item of downwardAPI.items ?? []) {
        const isMutable = /^metadata\.(labels|annotations)/.test(item.fieldRef?.fieldPath);
        addFile(
          item,
          await readDownwardValue(sources, isMutable ? await sources.getCurrentPod() : sources.pod, container, item),
        );
      }
    } else if (secret || configMap) {
      const { secretName, name = secretName, optional, items } = secret ?? configMap;
      const data = await sources.readData(secret ? 'secrets' : 'configmaps', name, optional);
      for (const item of items ?? data.keys().map((key) => ({ key, path: key }))) {
        const content = data.get(item.key);
        if (content) addFile(item, content);
        else if (!optional) throw new MissingSourceError(`${name} has no key ${item.key}`);
      }
    } else throw new UsageError(`The volume ${volume.name} has a kind of projection that a local process cannot get.`);
  }
  return files;
}

function writeFiles(directory: string, files: Files): void {
  for (const [path, { content, mode }] of files) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), content, { mode });
  }
}

/** Swaps all files at once through a symbolic link, as a kubelet does: pkg/volume/util/atomic_writer.go. */
export class AtomicWriter {
  readonly #directory: string;
  #current: { files: Files; dataDirectory: string } | undefined;

  constructor(directory: string) {
    this.#directory = directory;
  }

  write(files: Files): void {
    const previous = this.#current;
    if (isDeepStrictEqual(previous?.files, files)) return;
    const getPath = (name: string) => join(this.#directory, name);
    const listTopNames = (each?: Files) => new Set(each?.keys().map((path) => path.split('/')[0] as string));
    const dataDirectory = mkdtempSync(getPath('..version-'));
    chmodSync(dataDirectory, 0o755);
    writeFiles(dataDirectory, files);
    symlinkSync(basename(dataDirectory), getPath(`${DATA_LINK}_tmp`));
    renameSync(getPath(`${DATA_LINK}_tmp`), getPath(DATA_LINK));
    const [names, previousNames] = [listTopNames(files), listTopNames(previous?.files)];
    for (const name of names.difference(previousNames)) symlinkSync(join(DATA_LINK, name), getPath(name));
    for (const name of previousNames.difference(names)) rmSync(getPath(name));
    if (previous) rmSync(previous.dataDirectory, { recursive: true });
    this.#current = { files, dataDirectory };
  }
}

/** Returns the mounts of the container. A volume without content in the API is an empty directory. */
export async function writeVolumes(
  sources: PodSources,
  container: KubeObject,
  variables: ReadonlyMap<string, string>,
  root: string,
): Promise<BindMount[]> {
  const updates: (() => Promise<void>)[] = [];
  const prepareMount = async (mount: KubeObject, index: number): Promise<BindMount[]> => {
    const volume: KubeObject = sources.pod.spec.volumes.find(({ name }: KubeObject) => name === mount.name);
    const subPath = mount.subPath ?? expandVariables(mount.subPathExpr ?? '', variables);
    const isProjected = listProjections(volume) !== undefined;
    const target = resolve('/', mount.mountPath);
    // The program itself is often there, as with `go run`.
    if (!isProjected && target === '/tmp') return [];
    const directory = join(root, isProjected ? `${volume.name}.${index}` : volume.name);
    if (subPath.split('/').includes('..')) throw new UsageError(`The subPath ${subPath} must not contain "..".`);
    mkdirSync(directory, { recursive: true });
    // As in a container, a subPath receives no updates.
    if (isProjected && subPath) writeFiles(directory, await readFiles(sources, container, volume));
    else if (isProjected) {
      const writer = new AtomicWriter(directory);
      const update = async () => writer.write(await readFiles(sources, container, volume));
      await update();
      updates.push(update);
    }
    const source = join(directory, subPath);
    if (!existsSync(source)) mkdirSync(source, { recursive: true });
    return [{ source, target, isReadOnly: isProjected || mount.readOnly === true }];
  };
  const mounts = await Promise.all(((container.volumeMounts ?? []) as KubeObject[]).map(prepareMount));
  const runExclusively = pLimit(1);
  // A volume whose source was deleted keeps its files.
  sources.onChange = () => {
    for (const update of updates) runExclusively(update).catch(logIgnoredError('Updating a volume'));
  };
  sources.onChange();
  return mounts.flat();
}
