import { createExclusionMatcher, type LabelSelector } from './selector.ts';

// Selectors for the apiserver's request metrics.

/** Excludes health probes, scrapes and discovery. */
export const RESOURCE_REQUESTS = { resource: createExclusionMatcher('') } satisfies LabelSelector;

/** Excludes long-running requests. Some versions count a log request as a GET. */
export const NON_STREAMING_REQUESTS = {
  verb: createExclusionMatcher('WATCH', 'WATCHLIST', 'CONNECT', 'PROXY'),
  ...RESOURCE_REQUESTS,
  subresource: createExclusionMatcher('log', 'exec', 'attach', 'portforward', 'proxy'),
} satisfies LabelSelector;

/** Leases are renewed periodically regardless of activity, and token and access reviews store nothing. */
export const WRITE_REQUESTS = {
  ...NON_STREAMING_REQUESTS,
  verb: ['POST', 'PUT', 'PATCH', 'APPLY', 'DELETE', 'DELETECOLLECTION'],
  resource: createExclusionMatcher('', 'leases'),
  group: createExclusionMatcher('authentication.k8s.io', 'authorization.k8s.io'),
  dry_run: '',
} satisfies LabelSelector;
