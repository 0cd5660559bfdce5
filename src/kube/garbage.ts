import { logIgnoredError } from '../support/debug.ts';
import type { HttpClient } from './http.ts';

const TIMEOUT_MS = 5000;

/** Forces a garbage collection in a Go component, through net/http/pprof. A failure only leaves more memory in use. */
export async function collectGarbage(client: HttpClient): Promise<void> {
  await client
    .send('GET', '/debug/pprof/heap', { query: { gc: 1 }, signal: AbortSignal.timeout(TIMEOUT_MS) })
    .catch(logIgnoredError('forcing a garbage collection'));
}
