import { UsageError } from '../support/errors.ts';

/** Yields the lines of `chunks`. Unlike node:readline, it limits their length, and does not split at U+2028, which JSON allows. */
export async function* readLines(
  chunks: AsyncIterable<string> | Iterable<string>,
  maxLength: number,
): AsyncGenerator<string> {
  let line = '';
  for await (const chunk of chunks) {
    for (const [index, part] of chunk.split('\n').entries()) {
      if (index > 0) {
        yield line;
        line = '';
      }
      line += part;
      if (line.length > maxLength)
        throw new UsageError(
          `A request is longer than the limit of ${maxLength} characters. Pass large manifests as paths.`,
        );
    }
  }
  if (line) yield line;
}
