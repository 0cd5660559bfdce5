import { logIgnoredError } from '../support/debug.ts';
import { WaitTimeoutError } from '../support/error-classes.ts';
import { appendErrorMessage, getErrorMessage, KubelingError } from '../support/errors.ts';
import { runWithTimeout, waitUntil } from '../support/wait.ts';
import { addTypeMeta, type ObjectOptions, type ObjectRef, type ObjectTarget, parseObjectRef } from './access.ts';
import { type ApiClient, hasStatus } from './api.ts';
import { UnknownKindError } from './discovery.ts';
import { listAndWatch, type WatchHandler } from './list-watch.ts';
import type { KubeObject } from './objects.ts';
import { getResourcePath, type Resource } from './resources.ts';

export interface WatchWaitOptions extends ObjectOptions {
  timeoutMs: number;
}

/** What a wait has observed. */
export interface LastObservedState {
  resource?: Resource;
  object?: KubeObject;
  /** Whether the object existed at any time during the wait. */
  hasExisted?: boolean;
  /** The error of the last read, if it failed. */
  lastError?: unknown;
}

/** Watches an object, which need not exist yet, until `test` accepts it. An error that `test` throws ends the wait. */
export async function watchUntil<T>(
  api: ApiClient,
  ref: ObjectRef,
  test: (object: T) => unknown,
  options: WatchWaitOptions,
): Promise<T> {
  const testObject = (object?: KubeObject) => object && test(object as T);
  return (await watchUntilState(api, parseObjectRef(ref, options), testObject, '', options)).object as T;
}

export async function watchUntilDeleted(
  api: ApiClient,
  ref: ObjectRef,
  options: WatchWaitOptions,
): Promise<LastObservedState> {
  let uid: string | undefined;
  // A controller may immediately create another object with the same name.
  const isGone = (object?: KubeObject) => {
    uid ??= object?.metadata.uid;
    return !object || object.metadata.uid !== uid;
  };
  return watchUntilState(api, parseObjectRef(ref, options), isGone, ' to be deleted', options);
}

async function watchUntilState(
  api: ApiClient,
  target: ObjectTarget,
  testObject: (object?: KubeObject) => unknown,
  goal: string,
  { timeoutMs, signal: parent }: WatchWaitOptions,
): Promise<LastObservedState> {
  const observed: LastObservedState = {};
  const timeoutError = new WaitTimeoutError(
    `Timed out after ${timeoutMs / 1000} s waiting for ${target.title}${goal}.`,
    timeoutMs,
  );
  try {
    return await runWithTimeout({ timeoutMs, createError: () => timeoutError, signal: parent }, (signal) => {
      return new Promise((resolve, reject) => {
        // Serialized, so that the first state to pass is the result even if the test is asynchronous.
        let evaluation: Promise<unknown> = Promise.resolve();
        const evaluate = (object?: KubeObject) => {
          evaluation = evaluation
            .then(async () => {
              const hasPassed = !signal.aborted && !!(await testObject(object));
              if (hasPassed) resolve({ ...observed, object });
              return hasPassed;
            })
            .catch(reject);
          return evaluation;
        };
        signal.addEventListener('abort', () => reject(signal.reason));
        observe(api, target, observed, evaluate, signal).catch(reject);
      });
    });
  } catch (error) {
    if (error !== timeoutError) throw error;
    const { describeLastObservedState } = await import('./last-observed-state.ts');
    throw appendErrorMessage(timeoutError, await describeLastObservedState(api, target, observed));
  }
}

/** Reports each state of the object, undefined while there is none, until `onState` accepts one or the signal aborts. */
async function observe(
  api: ApiClient,
  target: ObjectTarget,
  observed: LastObservedState,
  onState: (object?: KubeObject) => Promise<unknown>,
  signal: AbortSignal,
): Promise<void> {
  const recordState = (object: KubeObject | undefined, lastError?: unknown) => {
    Object.assign(observed, { object, lastError });
    observed.hasExisted ||= object !== undefined;
    return onState(object);
  };
  const onError = (error: unknown) => {
    if (signal.aborted) return;
    if (hasStatus(error, 400, 401, 403, 405)) {
      throw new KubelingError(`Cannot watch ${target.title}: ${getErrorMessage(error)}`, { cause: error });
    }
    // The kind is not served: not yet, or no longer.
    if (error instanceof UnknownKindError || hasStatus(error, 404)) recordState(undefined, error);
    else observed.lastError = error;
  };
  const resource = await waitUntil(() => target.resolve(api, signal).catch(onError) as Promise<Resource | undefined>, {
    signal,
    intervalMs: 50,
  });
  observed.resource = resource;
  // A list may wait 100 ms for the watch cache, and a watch needs a connection of its own. A get needs neither.
  const initial = await api
    .get<KubeObject>(getResourcePath(resource, target.namespace, target.name), { signal })
    .catch((error) => (hasStatus(error, 404) ? null : logIgnoredError(`getting ${target.title}`)(error)));
  if (initial !== undefined && (await recordState(initial ?? undefined))) return;
  const handler: WatchHandler<KubeObject> = {
    onList: ({ items }) => recordState(items[0] && addTypeMeta(resource, items[0])),
    onEvent({ type, object }) {
      if (type !== 'BOOKMARK') recordState(type === 'DELETED' ? undefined : object);
    },
    onError,
  };
  const query = { fieldSelector: `metadata.name=${target.name.replace(/[\\,=]/g, '\\$&')}` };
  await listAndWatch(api, getResourcePath(resource, target.namespace), handler, {
    signal,
    query,
    resourceVersion: initial?.metadata.resourceVersion,
  });
}
