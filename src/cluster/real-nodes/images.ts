// Loads images into real nodes. The archives stay in the cluster's directory, so that a later node imports them too.
import { hash, randomBytes } from 'node:crypto';
import { constants, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { ImageSource } from '../../config/schema/images.ts';
import { IMAGES_DIRECTORY } from '../../spec/runtime.ts';
import { KubelingError, UsageError } from '../../support/errors.ts';
import { hasRealGroup } from '../../support/real-nodes.ts';
import { settlePromises, waitUntil } from '../../support/wait.ts';
import type { ControlPlane } from '../control-plane.ts';
import { listRunningNodes, openNodeHost, runNodeCommand } from './commands.ts';
import { type ImageIdentity, normalizeLoadedReference, readArchiveImages } from './image-archive.ts';

export interface LoadedImage {
  /** The full reference, such as `docker.io/library/app:dev`. */
  image: string;
  /** False if every node had it already. */
  isNew: boolean;
}

interface ResolvedSource {
  images: ImageIdentity[];
  writeArchive(file: string): Promise<void>;
}

async function resolveSource(
  controlPlane: ControlPlane,
  source: ImageSource,
  signal: AbortSignal,
): Promise<ResolvedSource> {
  if (typeof source === 'string') {
    const reference = normalizeLoadedReference(source);
    const host = await openNodeHost(controlPlane);
    const id = await host.findImageId(reference);
    if (!id)
      throw new UsageError(`The engine has no image ${source}. Build or pull it first, and see \`docker images\`.`);
    return { images: [{ reference, id }], writeArchive: (file) => host.saveImage(reference, file, signal) };
  }
  if ('archive' in source) {
    const images = await readArchiveImages(source.archive);
    return { images, writeArchive: (file) => copyFile(source.archive, file, constants.COPYFILE_FICLONE) };
  }
  return (await import('./binary-image.ts')).wrapBinary(source.binary, normalizeLoadedReference(source.image));
}

/** Parses `ctr images ls`. The kubelet sees an image once CRI has added a second name for it, which is its ID. */
export function hasImage(listing: string, { reference, id }: { reference: string; id?: string }): boolean {
  const rows = listing.split('\n').map((line) => line.split(/\s+/));
  const digest = rows.find(([name]) => name === reference)?.[2];
  const ids = rows
    .filter(([name = '', , other]) => other === digest && name.startsWith('sha256:'))
    .map(([name]) => name);
  // With its containerd store, Docker identifies an image by that digest.
  return ids.length > 0 && (id === undefined || id === digest || ids.includes(id));
}

/** Throws if a source in `settings.images` now has other content than the nodes have. */
export async function assertConfiguredImagesCurrent(controlPlane: ControlPlane, signal: AbortSignal): Promise<void> {
  const nodes = await listRunningNodes(controlPlane);
  const listings = await Promise.all(
    nodes.map(({ name }) => runNodeCommand(controlPlane, name, ['list_images'], { signal })),
  );
  for (const source of controlPlane.settings.images ?? []) {
    const { images } = await resolveSource(controlPlane, source, signal);
    const changed = images.find((image) => !listings.every((listing) => hasImage(listing, image)));
    if (changed) throw new KubelingError(`The image ${changed.reference} has changed since it was loaded.`);
  }
}

/** Call it inside `runExclusively`. */
export async function loadImages(
  controlPlane: ControlPlane,
  source: ImageSource,
  signal: AbortSignal,
): Promise<LoadedImage[]> {
  if (!hasRealGroup(controlPlane.settings.nodes)) {
    throw new UsageError(
      `The cluster ${controlPlane.name} has no real nodes, and simulated pods need no image. Create it with --real-nodes 1.`,
    );
  }
  const { images, writeArchive } = await resolveSource(controlPlane, source, signal);
  const nodes = (await listRunningNodes(controlPlane)).map(({ name }) => name);
  const listImages = (node: string) => runNodeCommand(controlPlane, node, ['list_images'], { signal });
  const listings = await Promise.all(nodes.map(listImages));
  const directory = join(controlPlane.directory, IMAGES_DIRECTORY);
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const suffix = `-${hash('sha256', images.map(({ reference }) => reference).join()).slice(0, 16)}.tar`;
  const stored = readdirSync(directory).sort();
  const superseded = stored.filter((name) => name.endsWith(suffix));
  const results = images.map((image) => ({
    image: image.reference,
    isNew: listings.length === 0 || !listings.every((listing) => hasImage(listing, image)),
  }));
  if (!results.some(({ isNew }) => isNew)) return results;

  // Nodes import in the order of the names, so the last archive with a tag wins.
  const sequence = Math.max(0, ...stored.map((name) => Number.parseInt(name, 10) || 0)) + 1;
  const file = join(directory, `${String(sequence).padStart(8, '0')}-${randomBytes(3).toString('hex')}${suffix}`);
  const partial = join(directory, 'partial');
  const importInto = async (node: string): Promise<void> => {
    await runNodeCommand(controlPlane, node, ['import_images'], { signal });
    const isListed = (listing: string) => images.every(({ reference }) => hasImage(listing, { reference }));
    await waitUntil(async () => isListed(await listImages(node)), { signal });
  };
  try {
    rmSync(partial, { force: true });
    await writeArchive(partial);
    renameSync(partial, file);
    await settlePromises(nodes.map(importInto));
  } catch (error) {
    for (const path of [partial, file]) rmSync(path, { force: true });
    throw error;
  }
  for (const name of superseded) rmSync(join(directory, name));
  return results;
}
