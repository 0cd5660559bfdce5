// Wraps one Linux executable as an image, laid out like a distroless one.
import { hash } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, normalize } from 'node:path';
import { rootCertificates } from 'node:tls';
import { execa } from 'execa';
import { Header, Pax } from 'tar';
import { indentLines, UsageError } from '../../support/errors.ts';
import { createReadError } from '../../support/user-file.ts';
import type { ImageIdentity } from './image-archive.ts';

const BLOCK_BYTES = 512;
const ELF_MAGIC = '\x7fELF\x02\x01';
/** By ELF's `e_machine`. */
const ARCHITECTURES: Record<number, string> = { 62: 'amd64', 183: 'arm64' };
const PT_INTERP = 3;
const USER_ID = 65_532;

interface TarEntry {
  path: string;
  content?: Buffer;
  linkpath?: string;
  mode?: number;
}

/** It has no times, so the same files give the same image ID. An entry with neither content nor link is a directory. */
function encodeTar(entries: TarEntry[]): Uint8Array[] {
  const blocks = entries.flatMap(({ path, content, linkpath, mode = 0o755 }) => {
    const type = content ? 'File' : linkpath ? 'SymbolicLink' : 'Directory';
    const size = content?.length ?? 0;
    const header = new Header({ path, linkpath, mode, type, size, uid: 0, gid: 0, mtime: new Date(0) });
    const extension = header.encode() ? [new Pax({ path, linkpath }).encode()] : [];
    const padding = Buffer.alloc(-size & (BLOCK_BYTES - 1));
    return [...extension, header.block as Buffer, ...(content ? [content, padding] : [])];
  });
  return [...blocks, Buffer.alloc(2 * BLOCK_BYTES)];
}

/** Returns undefined unless `content` is a 64-bit little-endian ELF file. */
export function parseElf(content: Buffer): { architecture: string | undefined; isDynamic: boolean } | undefined {
  if (content.length < 64 || content.toString('latin1', 0, ELF_MAGIC.length) !== ELF_MAGIC) return undefined;
  const [offset, size, count] = [
    Number(content.readBigUInt64LE(32)),
    content.readUInt16LE(54),
    content.readUInt16LE(56),
  ];
  if (size < 4 || offset + size * count > content.length) return undefined;
  const types = Array.from({ length: count }, (_, index) => content.readUInt32LE(offset + index * size));
  return { architecture: ARCHITECTURES[content.readUInt16LE(18)], isDynamic: types.includes(PT_INTERP) };
}

async function listLibraries(binary: string): Promise<string[]> {
  const { stdout = '', failed, message } = await execa('ldd', [binary], { reject: false, env: { LC_ALL: 'C' } });
  if (failed || stdout.includes('not found')) {
    throw new UsageError(
      `${binary} is linked dynamically, and its libraries cannot be found.\n${indentLines(stdout || `${message}`)}\nLink it statically, as CGO_ENABLED=0 does for Go.`,
    );
  }
  return [...new Set(stdout.matchAll(/(?:=> |^\s*)(\/.+) \(0x/gm).map(([, path]) => normalize(path as string)))];
}

export async function wrapBinary(
  binary: string,
  reference: string,
): Promise<{ images: ImageIdentity[]; writeArchive(file: string): Promise<void> }> {
  const content = await readFile(binary).catch((cause) => Promise.reject(createReadError(binary, cause)));
  const elf = parseElf(content);
  const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
  if (elf?.architecture !== architecture) {
    throw new UsageError(
      `${binary} is not a Linux executable for ${architecture}. For Go, build it with GOOS=linux GOARCH=${architecture} CGO_ENABLED=0. A script needs an image with its interpreter.`,
    );
  }
  const libraries = elf.isDynamic ? await listLibraries(binary) : [];
  const name = basename(binary);
  const passwd = `root:x:0:0::/:/sbin/nologin\nnonroot:x:${USER_ID}:${USER_ID}::/tmp:/sbin/nologin\n`;
  const layer = Buffer.concat(
    encodeTar([
      { path: 'tmp/', mode: 0o1777 },
      { path: 'etc/passwd', content: Buffer.from(passwd), mode: 0o644 },
      {
        path: 'etc/ssl/certs/ca-certificates.crt',
        content: Buffer.from(`${rootCertificates.join('\n')}\n`),
        mode: 0o644,
      },
      ...(await Promise.all(libraries.map(async (path) => ({ path: path.slice(1), content: await readFile(path) })))),
      { path: name, content },
      ...['bin', 'usr/bin', 'usr/local/bin'].map((directory) => ({
        path: `${directory}/${name}`,
        linkpath: `/${name}`,
      })),
    ]),
  );
  // The executable has moved, so a search path that is relative to it no longer holds.
  const libraryPath = libraries.length ? [`LD_LIBRARY_PATH=${[...new Set(libraries.map(dirname))].join(':')}`] : [];
  const config = JSON.stringify({
    os: 'linux',
    architecture,
    config: {
      Entrypoint: [`/${name}`],
      User: `${USER_ID}:${USER_ID}`,
      Env: ['PATH=/usr/local/bin:/usr/bin:/bin', ...libraryPath],
    },
    rootfs: { type: 'layers', diff_ids: [`sha256:${hash('sha256', layer)}`] },
  });
  const digest = hash('sha256', config);
  const manifest = JSON.stringify([{ Config: `${digest}.json`, RepoTags: [reference], Layers: ['layer.tar'] }]);
  const files = { 'manifest.json': Buffer.from(manifest), [`${digest}.json`]: Buffer.from(config), 'layer.tar': layer };
  const entries = Object.entries(files).map(([path, content]) => ({ path, content, mode: 0o644 }));
  return {
    images: [{ reference, id: `sha256:${digest}` }],
    writeArchive: (file) => writeFile(file, encodeTar(entries), { mode: 0o600 }),
  };
}
