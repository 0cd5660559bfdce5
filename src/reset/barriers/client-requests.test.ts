import { expect, test } from 'vitest';
import { countWritesInFlight } from './client-requests.ts';

const createSelector =
  (attempts: Record<string, number>, finished: Record<string, number>, retries = {}) =>
  (name: string) =>
    Object.entries(
      {
        rest_client_rate_limiter_duration_seconds: attempts,
        rest_client_request_duration_seconds: finished,
        rest_client_request_retries_total: retries,
      }[name],
    ).map(([verb, value]) => ({ labels: { verb }, value }));

test.each([
  ['finished writes', createSelector({ POST: 21 }, { POST: 21 }), 0],
  ['unfinished writes', createSelector({ POST: 22, PATCH: 3 }, { POST: 21, PATCH: 1 }), 3],
  ['reads', createSelector({ GET: 9 }, { GET: 7 }), 0],
  ['retries', createSelector({ PUT: 7 }, { PUT: 5 }, { PUT: 2 }), 0],
])('counts %s', (_description, selectSamples, expected) => expect(countWritesInFlight(selectSamples)).toBe(expected));
