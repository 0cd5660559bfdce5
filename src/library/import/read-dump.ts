import { statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { listManifestFiles } from '../../kube/manifest-files.ts';
import { extractObjects, type ManifestInput, TEXT_INPUT } from '../../kube/manifests.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { logIgnoredError } from '../../support/debug.ts';
import { UsageError } from '../../support/errors.ts';
import { MIB } from '../../support/units.ts';
import { decodeText, readUserBytes } from '../../support/user-file.ts';
import { AliasBudget, type ParsedDocument, parseDocuments } from '../../yaml/documents.ts';

export const MAX_DUMP_BYTES = 256 * MIB;
export const MAX_OBJECT_COUNT = 200_000;
const STANDARD_INPUT = '-';
const LOG_START = '==== START logs for ';
const LIST_HEADER = /^(---\r?\n)?apiVersion: v1\r?\nitems:\r?\n(?=- )/;
const LINE_FEED = 0x0a;

/** Removes the container logs of `kubectl cluster-info dump`, which need not be text. Line numbers stay the same. */
export function removeContainerLogs(dump: Buffer, fileName: string): Buffer {
  const parts: Buffer[] = [];
  let offset = 0;
  for (let start = dump.indexOf(`\n${LOG_START}`); start >= 0; start = dump.indexOf(`\n${LOG_START}`, offset)) {
    const headerEnd = dump.indexOf(' ====', start);
    const subject = dump.toString('latin1', start + 1 + LOG_START.length, headerEnd);
    const footer = `==== END logs for ${subject} ====`;
    const end = dump.indexOf(footer, headerEnd, 'latin1');
    if (end < 0) throw new UsageError(`${fileName} ends within a container's log, so it is truncated. Dump it again.`);
    let lineCount = 0;
    for (let index = start; index >= 0 && index < end; index = dump.indexOf(LINE_FEED, index + 1)) lineCount++;
    parts.push(dump.subarray(offset, start), Buffer.alloc(lineCount, LINE_FEED));
    offset = end + footer.length;
  }
  return offset ? Buffer.concat([...parts, dump.subarray(offset)]) : dump;
}

/**
 * Splits each List that `kubectl get -o yaml` wrote into documents of about `chunkLength` characters. The parser needs
 * more than 20 times a document's size in memory.
 */
export function splitYamlLists(text: string, chunkLength = MIB): string {
  const splitList = (document: string) => {
    const start = LIST_HEADER.exec(document);
    const end = document.lastIndexOf('\nkind: List');
    if (!start || end < 0 || document.length < chunkLength) return document;
    const chunks: string[] = [];
    const items = document.slice(start[0].length, end + 1);
    for (let offset = 0; offset < items.length;) {
      const next = items.indexOf('\n- ', offset + chunkLength) + 1 || items.length;
      chunks.push(`---\n${items.slice(offset, next)}`);
      offset = next;
    }
    return chunks.join('');
  };
  return text
    .split(/^(?=---\r?$)/m)
    .map(splitList)
    .join('');
}

function parseDump(text: string, fileName: string, budget: AliasBudget): ParsedDocument[] {
  const split = splitYamlLists(text);
  if (split === text) return parseDocuments(text, fileName, budget);
  try {
    return parseDocuments(split, fileName, budget).map(({ value }) => ({ value, origin: fileName }));
  } catch (error) {
    // An alias may refer to another chunk, and the line of a syntax error is that of the split text.
    logIgnoredError('parsing a list in chunks')(error);
    return parseDocuments(text, fileName, budget);
  }
}

function assertWithinByteLimit(byteCount: number): void {
  if (byteCount <= MAX_DUMP_BYTES) return;
  throw new UsageError(
    `The input is larger than the limit of ${MAX_DUMP_BYTES / MIB} MiB. Dump fewer kinds, or use \`-o yaml\`, which is smaller.`,
  );
}

async function readStandardInput(): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let byteCount = 0;
  for await (const chunk of process.stdin) {
    byteCount += chunk.length;
    assertWithinByteLimit(byteCount);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** `kwokctl snapshot record` appends the later changes as documents of this kind, which have no metadata. */
const isRecordedPatch = (value: unknown): boolean => (value as KubeObject).kind === 'ResourcePatch';

/** Returns the objects of files, directories, text and objects, as copies that the caller may modify. */
export async function readDump(input: ManifestInput): Promise<{ objects: KubeObject[]; patchCount: number }> {
  const items = ([input] as unknown[])
    .flat(Number.POSITIVE_INFINITY)
    .map((item) => (item instanceof URL ? fileURLToPath(item) : item));
  const isPath = (item: unknown): item is string => typeof item === 'string' && !TEXT_INPUT.test(item);
  const paths = items.filter(isPath).flatMap((path) => (path === STANDARD_INPUT ? path : listManifestFiles(path)));
  assertWithinByteLimit(paths.reduce((sum, path) => sum + (statSync(path, { throwIfNoEntry: false })?.size ?? 0), 0));

  const batches: KubeObject[][] = [];
  const budget = new AliasBudget();
  let [byteCount, patchCount] = [0, 0];
  const addDump = (bytes: Buffer, fileName: string) => {
    byteCount += bytes.length;
    assertWithinByteLimit(byteCount);
    // A log in a UTF-16 file is found only after the first decoding.
    const text = decodeText(removeContainerLogs(bytes, fileName), fileName);
    const content = text.includes(LOG_START) ? removeContainerLogs(Buffer.from(text), fileName).toString() : text;
    for (const { value, origin } of parseDump(content, fileName, budget)) {
      if (value !== null && isRecordedPatch(value)) patchCount++;
      else if (value !== null) batches.push(extractObjects(value, origin));
    }
  };
  for (const path of paths) {
    if (path === STANDARD_INPUT) addDump(await readStandardInput(), 'standard input');
    else addDump(await readUserBytes(path, MAX_DUMP_BYTES), path);
  }
  for (const item of items) {
    if (typeof item !== 'string') batches.push(extractObjects(JSON.parse(JSON.stringify(item ?? null))));
    else if (!isPath(item)) addDump(Buffer.from(item), 'text');
  }
  const objects = batches.flat();
  if (objects.length === 0) throw new UsageError('The input has no objects. Check the command that wrote it.');
  if (objects.length <= MAX_OBJECT_COUNT) return { objects, patchCount };
  throw new UsageError(
    `The input has ${objects.length} objects, more than the limit of ${MAX_OBJECT_COUNT}. Dump fewer kinds.`,
  );
}
