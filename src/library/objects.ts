import { withApi } from '../cluster/apply-manifests.ts';
import type { ControlPlane } from '../cluster/control-plane.ts';
import {
  addTypeMeta,
  createListFetcher,
  fetchObject,
  type ListOptions,
  type ObjectOptions,
  type ObjectRef,
  type PatchOptions,
  parseObjectRef,
  type RemoveOptions,
  requestDeletion,
  sendPatch,
} from '../kube/access.ts';
import type { ApplyOptions } from '../kube/apply.ts';
import type { ManifestInput } from '../kube/manifests.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { Session } from './session.ts';

export type { ApplyOptions, ListOptions, ManifestInput, ObjectOptions, ObjectRef, PatchOptions, RemoveOptions };

export const getObject = <T = KubeObject>(
  controlPlane: ControlPlane,
  ref: ObjectRef,
  options?: ObjectOptions,
): Promise<T> => withApi(controlPlane, (api) => fetchObject<T>(api, ref, options));

export const listObjects = <T = KubeObject>(
  controlPlane: ControlPlane,
  kind: string,
  options?: ListOptions,
): Promise<T[]> =>
  withApi(controlPlane, async (api) => {
    const fetcher = await createListFetcher<T>(api, kind, options);
    const { fetchFreshList } = await import('./fresh-list.ts');
    const { items } = (await fetchFreshList(controlPlane, fetcher, options?.signal)) ?? (await fetcher.fetchList());
    return (items ?? []).map((item) => addTypeMeta(fetcher.resource, item));
  });

export const patchObject = <T = KubeObject>(
  controlPlane: ControlPlane,
  ref: ObjectRef,
  changes: object,
  options?: PatchOptions,
): Promise<T> => withApi(controlPlane, (api) => sendPatch<T>(api, ref, changes, options));

/** Identifies an object as the caller names it. Two names of one object may differ. */
export function getObjectKey(ref: ObjectRef, options: ObjectOptions): string {
  const { namespace, title } = parseObjectRef(ref, options);
  return `${namespace}/${title}`;
}

export async function removeObject(session: Session, ref: ObjectRef, options: RemoveOptions = {}): Promise<boolean> {
  const hasExisted = await withApi(session.controlPlane, (api) => requestDeletion(api, ref, options));
  if (hasExisted) session.removedObjects.add(getObjectKey(ref, options));
  return hasExisted;
}
