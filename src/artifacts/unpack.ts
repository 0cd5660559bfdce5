import { readFile, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { unzipSync } from 'fflate';
import { extract } from 'tar';

/** Extracts `fileNames` from the top-level directory of a release archive. */
export async function extractFiles(archive: string, fileNames: string[], directory: string): Promise<void> {
  const isIncluded = (path: string) => fileNames.includes(basename(path));
  if (!archive.endsWith('.zip')) {
    return extract({ file: archive, cwd: directory, strip: 1, strict: true, preserveOwner: false, filter: isIncluded });
  }
  const files = unzipSync(await readFile(archive), { filter: ({ name }) => isIncluded(name) });
  for (const [path, content] of Object.entries(files)) await writeFile(join(directory, basename(path)), content);
}
