import { sleepUnlessAborted } from '../support/wait.ts';
import type { ApiClient, CallOptions } from './api.ts';
import type { KubeList, WatchEvent } from './objects.ts';

export interface WatchHandler<T> {
  /** Receives the whole collection: initially, and whenever events may have been missed. */
  onList(list: KubeList<T>): void;
  /** Receives list items incrementally, so that a large list is never buffered. `onList` then receives no items. */
  onPage?(items: T[], isFirst: boolean): void;
  onEvent(event: WatchEvent<T>): void;
  /** Receives a failure before it is retried. Throw to stop retrying. */
  onError?(error: unknown): void;
}

const PAGE_SIZE = 500;

/** Yields a consistent list in pages of bounded size. */
export async function* listPages<T>(
  api: ApiClient,
  path: string,
  options: CallOptions = {},
): AsyncGenerator<KubeList<T>> {
  let next: string | undefined;
  do {
    const query = { ...options.query, limit: PAGE_SIZE, continue: next };
    const page: KubeList<T> = await api.get(path, { ...options, query });
    next = page.metadata.continue || undefined;
    yield page;
  } while (next);
}

/**
 * Lists a collection and then watches it, through expiry and restarts, until the signal aborts. A caller that knows its
 * state at `resourceVersion` skips the first list.
 */
export async function listAndWatch<T extends { metadata?: { resourceVersion?: string } }>(
  api: ApiClient,
  path: string,
  handler: WatchHandler<T>,
  { resourceVersion, ...options }: CallOptions & { signal: AbortSignal; resourceVersion?: string },
): Promise<void> {
  const { signal } = options;
  let failures = 0;
  while (!signal.aborted) {
    try {
      if (!resourceVersion) {
        const items: T[] = [];
        for await (const page of listPages<T>(api, path, options)) {
          signal.throwIfAborted();
          if (handler.onPage) handler.onPage(page.items, !resourceVersion);
          else items.push(...page.items);
          resourceVersion = page.metadata.resourceVersion;
        }
        handler.onList({ metadata: { resourceVersion: resourceVersion as string }, items });
      }
      const query: CallOptions['query'] = { ...options.query, resourceVersion, allowWatchBookmarks: true };
      for await (const event of api.watch<T>(path, { ...options, query })) {
        signal.throwIfAborted();
        failures = 0;
        resourceVersion = event.object.metadata?.resourceVersion;
        handler.onEvent(event);
      }
    } catch (error) {
      if (signal.aborted) return;
      resourceVersion = undefined;
      handler.onError?.(error);
    }
    await sleepUnlessAborted(Math.min(10 * 2 ** failures++, 500), signal);
  }
}
