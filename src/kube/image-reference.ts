// Image references, as github.com/distribution/reference parses and normalizes them.

const DEFAULT_REGISTRY = 'docker.io';
const OFFICIAL_PREFIX = 'library/';
const MAX_PATH_LENGTH = 255;
const DIGEST_LENGTHS: Record<string, number> = { sha256: 64, sha384: 96, sha512: 128 };

const HOST_LABEL = '[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?';
const REGISTRY_PATTERN = new RegExp(`^(?:${HOST_LABEL}(?:\\.${HOST_LABEL})*|\\[[a-fA-F0-9:]+\\])(?::\\d+)?$`);
const PATH_COMPONENT_PATTERN = /^[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*$/;
const TAG_PATTERN = /^\w[\w.-]{0,127}$/;
const DIGEST_PATTERN = /^([A-Za-z][A-Za-z0-9+._-]*):([0-9a-fA-F]{32,})$/;

interface ImageReference {
  registry: string;
  /** As written, without the implied `library/`. */
  path: string;
  tag: string | undefined;
  digest: string | undefined;
}

function splitReference(image: string): ImageReference {
  const [, tagged = '', digest] = /^([^@]*)(?:@(.*))?$/s.exec(image) ?? [];
  const tagIndex = tagged.indexOf(':', tagged.lastIndexOf('/') + 1);
  const [name, tag] = tagIndex < 0 ? [tagged] : [tagged.slice(0, tagIndex), tagged.slice(tagIndex + 1)];
  const [first = '', ...rest] = name.split('/');
  if (rest.length === 0 || !/[.:A-Z]|^localhost$/.test(first))
    return { registry: DEFAULT_REGISTRY, path: name, tag, digest };
  return { registry: first === 'index.docker.io' ? DEFAULT_REGISTRY : first, path: rest.join('/'), tag, digest };
}

/** Returns the parser's error for an invalid reference. */
export function validateImageReference(image: string): string | undefined {
  if (/^[a-f0-9]{64}$/.test(image))
    return `invalid repository name (${image}), cannot specify 64-byte hexadecimal strings`;
  const { registry, path, tag, digest } = splitReference(image);
  if (path !== path.toLowerCase()) {
    return `invalid reference format: repository name (${getFullPath(registry, path)}) must be lowercase`;
  }
  const [, algorithm = '', hex] = DIGEST_PATTERN.exec(digest ?? '') ?? [];
  const isWellFormed =
    REGISTRY_PATTERN.test(registry) &&
    path.split('/').every((component) => PATH_COMPONENT_PATTERN.test(component)) &&
    (tag === undefined || TAG_PATTERN.test(tag)) &&
    (digest === undefined || hex !== undefined);
  if (!isWellFormed) return 'invalid reference format';
  if (path.length > MAX_PATH_LENGTH) return `repository name must not be more than ${MAX_PATH_LENGTH} characters`;
  if (hex === undefined) return undefined;
  if (!Object.hasOwn(DIGEST_LENGTHS, algorithm)) return 'unsupported digest algorithm';
  if (hex.length !== DIGEST_LENGTHS[algorithm]) return 'invalid checksum digest length';
  return hex === hex.toLowerCase() ? undefined : 'invalid checksum digest format';
}

const getFullPath = (registry: string, path: string) =>
  registry === DEFAULT_REGISTRY && !path.includes('/') ? `${OFFICIAL_PREFIX}${path}` : path;

/** Returns `docker.io/library/nginx:latest` for `nginx`. */
export function normalizeImageReference(image: string): string {
  const { registry, path, tag, digest } = splitReference(image);
  return `${registry}/${getFullPath(registry, path)}${digest ? `@${digest}` : `:${tag ?? 'latest'}`}`;
}

/** Every way to write the repository of the image, each with and without its tag and digest. */
export function listImageAliases(image: string): string[] {
  const { registry, path, digest, tag = digest ? undefined : 'latest' } = splitReference(image);
  const fullPath = getFullPath(registry, path);
  const names =
    registry === DEFAULT_REGISTRY
      ? [fullPath, fullPath.replace(/^library\/(?=[^/]*$)/, '')].flatMap((each) =>
          ['', 'docker.io/', 'index.docker.io/'].map((prefix) => `${prefix}${each}`),
        )
      : [`${registry}/${path}`];
  const tagSuffixes = tag === undefined ? [''] : ['', `:${tag}`];
  const suffixes = digest ? tagSuffixes.flatMap((suffix) => [suffix, `${suffix}@${digest}`]) : tagSuffixes;
  return names.flatMap((name) => suffixes.map((suffix) => `${name}${suffix}`));
}
