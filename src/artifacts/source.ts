import type { OperationOptions } from '../spec/runtime.ts';
import type { Release } from './catalog.ts';

/** A remote source of binaries. Each method throws an error with the reason on failure. */
export interface RemoteSource {
  title: string;
  /** Identifies the download that contains `release`. Releases with the same name are downloaded together. */
  getDownloadName(release: Release): string;
  /** Downloads into the empty `directory`, and returns the programs that the download contained. */
  fetch(release: Release, directory: string, options: OperationOptions): Promise<(Release & { file: string })[]>;
  /** Checks that it has a release, without fetching it. */
  check(release: Release, options: OperationOptions): Promise<unknown>;
  findLatestPatch(minor: string, options: OperationOptions): Promise<string>;
}
