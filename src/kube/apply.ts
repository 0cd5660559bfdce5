import pMap from 'p-map';
import { traceStep } from '../support/debug.ts';
import { indentLines, KubelingError } from '../support/errors.ts';
import { type ApiClient, ApiError, ignoreStatus } from './api.ts';
import { backdateEstablishedCondition, isCrd, waitForSchema, waitUntilServed } from './crds.ts';
import { createKindResolver, UnknownKindError } from './discovery.ts';
import type { KubeObject } from './objects.ts';
import { groupByApplyStage } from './order.ts';
import { describeObject } from './origin.ts';
import { getApiGroup, getResourcePath } from './resources.ts';
import { ensureDefaultAccount, writeObject } from './write.ts';

export interface ApplyOptions {
  /** For objects without a namespace. Default: `default`. */
  namespace?: string;
  signal?: AbortSignal;
}

const CONCURRENCY = 12;
const FAILURES_SHOWN = 10;

/**
 * Applies objects with server-side apply in dependency order, and returns the stored objects in input order. On
 * return, the CRDs among them are served and listed in discovery.
 */
export async function applyObjects(
  api: ApiClient,
  objects: KubeObject[],
  { namespace = 'default', signal, onCrdsServed }: ApplyOptions & { onCrdsServed?(): void } = {},
): Promise<KubeObject[]> {
  const getNamespace = (object: KubeObject) => object.metadata.namespace || namespace;
  const resolve = createKindResolver(api, signal);
  const latest = mapToLastDuplicate(objects, getNamespace);
  const stored = new Map<KubeObject | undefined, KubeObject>();
  const updatedCrds = new Set<string>();
  for (const stage of groupByApplyStage([...new Set(latest.values())])) {
    const pods = stage.filter(({ apiVersion, kind }) => apiVersion === 'v1' && kind === 'Pod');
    await pMap(new Set(pods.map(getNamespace)), (name) => ensureDefaultAccount(api, name, signal), {
      concurrency: CONCURRENCY,
    });
    await forEachObject('apply', stage, async (object) => {
      const resource = await resolve(object);
      const schemaMayLag = updatedCrds.has(`${resource.plural}.${getApiGroup(resource.apiVersion)}`);
      const result = await writeObject(api, resource, object, {
        namespace: getNamespace(object),
        signal,
        schemaMayLag,
      });
      stored.set(object, result);
      if (isCrd(object) && result.metadata.generation !== 1) updatedCrds.add(result.metadata.name);
    });
    const crds = stage.filter(isCrd);
    if (crds.length === 0) continue;
    await waitUntilServed(api, crds, signal).then(onCrdsServed);
    const storedCrds = crds.flatMap((crd) => stored.get(crd) ?? []);
    const updated = storedCrds.filter(({ metadata }) => updatedCrds.has(metadata.name));
    await pMap(updated, (crd) => waitForSchema(api, crd, signal), { concurrency: CONCURRENCY });
    const added = storedCrds.filter(({ status }) => !status?.conditions?.length);
    await pMap(added, (crd) => backdateEstablishedCondition(api, crd, signal), { concurrency: CONCURRENCY });
  }
  return objects.map((object) => stored.get(latest.get(object)) ?? object);
}

/** Requests deletion in reverse dependency order. Objects that do not exist are skipped. */
export async function deleteObjects(
  api: ApiClient,
  objects: KubeObject[],
  { namespace = 'default', signal }: ApplyOptions = {},
): Promise<void> {
  const resolve = createKindResolver(api, signal);
  for (const stage of groupByApplyStage(objects.filter(({ metadata }) => metadata.name)).reverse()) {
    await forEachObject('delete', stage, async (object) => {
      const resource = await resolve(object).catch((error) => {
        if (!(error instanceof UnknownKindError)) throw error;
      });
      if (!resource) return;
      const path = getResourcePath(resource, object.metadata.namespace || namespace, object.metadata.name);
      await api.delete(path, { propagationPolicy: 'Background' }, { signal }).catch(ignoreStatus(404));
    });
  }
}

/** Maps each object to the last one with the same identity, which sequential applies would leave. */
function mapToLastDuplicate(
  objects: KubeObject[],
  getNamespace: (object: KubeObject) => string,
): Map<KubeObject, KubeObject> {
  const getIdentity = (object: KubeObject) =>
    object.metadata.name
      ? [getApiGroup(object.apiVersion), object.kind, getNamespace(object), object.metadata.name].join('/')
      : object;
  const last = new Map(objects.map((object) => [getIdentity(object), object]));
  return new Map(objects.map((object) => [object, last.get(getIdentity(object)) ?? object]));
}

/** Runs `act` on every object, then reports all failures at once. A single ApiError keeps its status and reason. */
async function forEachObject(verb: string, objects: KubeObject[], act: (object: KubeObject) => Promise<void>) {
  const tryWriteObject = (object: KubeObject) =>
    act(object).then(
      () => [],
      (error) => {
        if (!(error instanceof KubelingError)) throw error;
        return [{ error, text: `${describeObject(object)}: ${simplifyApplyMessage(error.message)}` }];
      },
    );
  const failures = (
    await traceStep(`${verb} ${objects.length} objects`, () =>
      pMap(objects, tryWriteObject, { concurrency: CONCURRENCY }),
    )
  ).flat();
  const [first] = failures;
  if (!first) return;
  if (failures.length === 1) {
    const { error, text } = first;
    const message = `Cannot ${verb} ${text}`;
    if (error instanceof ApiError) throw new ApiError({ ...error, code: error.status, message });
    throw new KubelingError(message, { cause: error });
  }
  const lines = failures.slice(0, FAILURES_SHOWN).map(({ text }) => text);
  if (failures.length > lines.length) lines.push(`and ${failures.length - lines.length} more`);
  throw new KubelingError(`Cannot ${verb} ${failures.length} objects:\n${indentLines(lines.join('\n'))}`, {
    cause: first.error,
  });
}

/** Removes the prefix that server-side apply adds to validation errors. */
const simplifyApplyMessage = (message: string) =>
  message.replace(/failed to create typed patch object(?: \(.*?\))?: /, '');
