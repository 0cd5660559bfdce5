import { isDeepStrictEqual } from 'node:util';
import { createPatch } from 'rfc6902';
import type { KubeObject } from '../kube/objects.ts';
import { getErrorMessage } from '../support/errors.ts';
import type { Operation } from './configuration.ts';

/** The `request` of an AdmissionReview. */
export interface AdmissionRequest<T = KubeObject> {
  uid: string;
  operation: Operation;
  kind: { group: string; version: string; kind: string };
  resource: { group: string; version: string; resource: string };
  subResource?: string;
  name?: string;
  namespace?: string;
  userInfo: { username?: string; uid?: string; groups?: string[] };
  /** Null on DELETE. */
  object: T | null;
  /** Null on CREATE. */
  oldObject: T | null;
  dryRun?: boolean;
  options?: { fieldManager?: string; fieldValidation?: string } | null;
}

export interface AdmissionResponse {
  uid: string;
  allowed: boolean;
  status?: { code: number; reason: string; message: string };
  patchType?: 'JSONPatch';
  patch?: string;
}

/**
 * Receives the object, or on DELETE the old one. It denies by throwing. A mutating handler edits the object in place.
 */
export type Handler<T = KubeObject> = (object: T, request: AdmissionRequest<T>) => unknown;

export interface Reviewer {
  mutates: boolean;
  handle: Handler;
}

export async function runReview({ mutates, handle }: Reviewer, request: AdmissionRequest): Promise<AdmissionResponse> {
  const { uid, object, oldObject } = request;
  const before = mutates && object ? structuredClone(object) : undefined;
  try {
    await handle((object ?? oldObject) as KubeObject, request);
    const steps = before ? createJsonPatch(before, request.object) : [];
    if (!steps.length) return { uid, allowed: true };
    return { uid, allowed: true, patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(steps)).toString('base64') };
  } catch (error) {
    return { uid, allowed: false, status: { code: 403, reason: 'Forbidden', message: getErrorMessage(error) } };
  }
}

/**
 * Returns the JSON patch from an object to its edited form, in which undefined removes a field and a Date is a string.
 */
export function createJsonPatch(before: unknown, edited: unknown): { op: string; path: string }[] {
  // A list that differs is replaced whole: computing a minimal diff takes quadratic time.
  return createPatch(before, JSON.parse(JSON.stringify(edited)), (from, to, pointer) => {
    if (!Array.isArray(from) || !Array.isArray(to)) return undefined;
    return isDeepStrictEqual(from, to) ? [] : [{ op: 'replace', path: pointer.toString(), value: to }];
  });
}
