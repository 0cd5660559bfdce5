// Reads the names and IDs in an archive of `docker save`, or in an OCI layout.
import { createReadStream } from 'node:fs';
import { entries } from 'tar';
import { normalizeImageReference, validateImageReference } from '../../kube/image-reference.ts';
import { getErrorMessage, UsageError } from '../../support/errors.ts';

export interface ImageIdentity {
  reference: string;
  /** The digest of its config or its manifest. */
  id: string;
}

/** Returns the name under which a kubelet looks an image up. A loaded image has no registry digest. */
export function normalizeLoadedReference(reference: string): string {
  if (validateImageReference(reference) || reference.includes('@'))
    throw new UsageError(`${JSON.stringify(reference)} cannot name an image to load. Write NAME:TAG, such as app:dev.`);
  return normalizeImageReference(reference);
}

interface DockerManifest {
  Config: string;
  RepoTags?: string[] | null;
}

interface OciIndex {
  manifests?: { digest: string; annotations?: Record<string, string> }[];
}

async function readIndexFiles(file: string): Promise<{ 'manifest.json'?: DockerManifest[]; 'index.json'?: OciIndex }> {
  const contents: Record<string, unknown> = {};
  // A layer of zeros is legitimate, and nothing is extracted.
  const options = { strict: true, maxDecompressionRatio: Number.POSITIVE_INFINITY };
  for await (const entry of entries(createReadStream(file), options)) {
    const name = entry.path.replace(/^\.\//, '');
    if (name === 'manifest.json' || name === 'index.json') contents[name] = JSON.parse(await entry.text());
  }
  return contents;
}

export async function readArchiveImages(file: string): Promise<ImageIdentity[]> {
  const advice = 'Write one with `docker save NAME:TAG -o FILE`.';
  let images: ImageIdentity[];
  try {
    const { 'manifest.json': manifests = [], 'index.json': index } = await readIndexFiles(file);
    const tagged = manifests.flatMap(({ Config, RepoTags }) =>
      (RepoTags ?? []).map((reference) => ({ reference, id: `sha256:${/[0-9a-f]{64}/.exec(Config)?.[0]}` })),
    );
    const annotated = (index?.manifests ?? []).flatMap(({ digest, annotations = {} }) => {
      const reference = annotations['io.containerd.image.name'];
      return reference ? { reference, id: digest } : [];
    });
    images = tagged.length > 0 ? tagged : annotated;
  } catch (cause) {
    throw new UsageError(`${file} is not an image archive: ${getErrorMessage(cause)}\n${advice}`, { cause });
  }
  if (images.length === 0) throw new UsageError(`${file} has no image with a name, so no pod could use it. ${advice}`);
  return images.map(({ reference, id }) => ({ reference: normalizeLoadedReference(reference), id }));
}
