import { type ObjectOptions, type ObjectRef, parseObjectRef } from '../../kube/access.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { watchUntil, watchUntilDeleted } from '../../kube/watch-until.ts';
import { WaitTimeoutError } from '../../support/error-classes.ts';
import { appendErrorMessage, UsageError } from '../../support/errors.ts';
import { getObjectKey } from '../objects.ts';
import type { Session } from '../session.ts';
import { describeUnmetCondition } from './condition.ts';
import { describeIncompleteRollout } from './rollout.ts';

export interface WaitOptions extends ObjectOptions {
  /** Milliseconds, or a duration such as `10s`. Default: 30 s. */
  timeout?: number | string;
}

export interface ConditionOptions extends WaitOptions {
  /** Default: `True`. */
  status?: 'True' | 'False' | 'Unknown';
}

export type IdleOptions = Omit<WaitOptions, 'namespace'>;

const DEFAULT_TIMEOUT_MS = 30_000;

async function parseTimeout({ timeout }: WaitOptions): Promise<number> {
  if (timeout === undefined) return DEFAULT_TIMEOUT_MS;
  const [{ parseOrThrow }, { durationSchema }] = await Promise.all([
    import('../../config/validation.ts'),
    import('../../config/schema/common.ts'),
  ]);
  return parseOrThrow(durationSchema, timeout, 'the timeout');
}

async function runWait<T>(
  session: Session,
  options: WaitOptions,
  wait: (options: ObjectOptions & { timeoutMs: number; signal: AbortSignal }) => Promise<T>,
): Promise<T> {
  const timeoutMs = await parseTimeout(options);
  return session.guardWait(options.signal, (signal) => wait({ namespace: options.namespace, timeoutMs, signal }));
}

/** Waits until an object exists and `predicate` accepts it, and returns it in that state. */
export const waitForObject = <T = KubeObject>(
  session: Session,
  ref: ObjectRef,
  predicate: (object: T) => unknown = () => true,
  options: WaitOptions = {},
): Promise<T> =>
  runWait(session, options, async (each) =>
    watchUntil(await session.controlPlane.getApiClient(), ref, predicate, each),
  );

/** Waits until `describeUnmet` returns nothing. A failure has its last result, and the reasons of unready pods. */
async function waitForStatus<T>(
  session: Session,
  ref: ObjectRef,
  describeUnmet: (object: KubeObject) => string | undefined,
  options: WaitOptions,
): Promise<T> {
  let lastObject: KubeObject | undefined;
  let unmet: string | undefined;
  const isMet = (object: KubeObject) => {
    [lastObject, unmet] = [object, undefined];
    unmet = describeUnmet(object);
    return unmet === undefined;
  };
  try {
    return (await waitForObject(session, ref, isMet, options)) as T;
  } catch (error) {
    const isAboutObject = error instanceof WaitTimeoutError || (unmet === undefined && !(error instanceof UsageError));
    if (!lastObject || !isAboutObject) throw error;
    const { describeUnreadyPods } = await import('./unready-pods.ts');
    const pods = await describeUnreadyPods(await session.controlPlane.getApiClient(), lastObject);
    throw appendErrorMessage(error, [unmet && `Still waiting because ${unmet}.`, pods].filter(Boolean).join('\n'));
  }
}

export const waitForRollout = <T>(session: Session, ref: ObjectRef, options: WaitOptions = {}): Promise<T> =>
  waitForStatus(session, ref, describeIncompleteRollout, options);

export function waitForCondition<T>(
  session: Session,
  ref: ObjectRef,
  type: string,
  { status = 'True', ...options }: ConditionOptions = {},
): Promise<T> {
  if (typeof type !== 'string' || !/^[^\s=]+$/.test(type)) {
    throw new UsageError("waitForCondition takes a condition's type, such as 'Ready', and then { status: 'False' }.");
  }
  return waitForStatus(session, ref, (object) => describeUnmetCondition(object, type, String(status)), options);
}

export function waitForDeletion(session: Session, ref: ObjectRef, options: WaitOptions = {}): Promise<void> {
  const { controlPlane, removedObjects } = session;
  return runWait(session, options, async (each) => {
    const observed = await watchUntilDeleted(await controlPlane.getApiClient(), ref, each);
    const hasUid = typeof ref !== 'string' && 'uid' in (ref.metadata ?? {});
    if (observed.hasExisted || hasUid || removedObjects.has(getObjectKey(ref, options))) return;
    const { assertObjectExisted } = await import('./deletion.ts');
    await assertObjectExisted(controlPlane, parseObjectRef(ref, options), observed, each.signal);
  });
}

export function waitForIdle(session: Session, options: IdleOptions = {}): Promise<void> {
  return runWait(session, options, async (each) => {
    const { waitForIdleCluster } = await import('../../reset/barriers/quiescence.ts');
    await waitForIdleCluster(session.controlPlane, each);
  });
}
