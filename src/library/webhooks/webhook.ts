import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import { labelSelectorSchema } from '../../config/schema/common.ts';
import { parseOrThrow } from '../../config/validation.ts';
import type { ApiClient } from '../../kube/api.ts';
import { resolveResourceName } from '../../kube/discovery.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { TRANSIENT_LABELS } from '../../support/labels.ts';
import {
  createWebhookConfiguration,
  createWebhookRule,
  type LabelSelector,
  type Operation,
  type WebhookRule,
} from '../../webhook/configuration.ts';
import type { Handler, Reviewer } from '../../webhook/review.ts';
import type { Session } from '../session.ts';
import { createDisposableResource, type DisposableResource } from './disposable-resource.ts';
import { getWebhookHost } from './webhook-host.ts';

export interface WebhookOptions<T = KubeObject> {
  /**
   * Any resource names that kubectl accepts, such as `pods`, `Deployment` or `jobs.batch`. Also `pods/status`, and `*`.
   */
  resources: string | string[];
  /** Default: CREATE and UPDATE. */
  operations?: (Operation | '*')[];
  /** Denies the request by throwing, or by returning false. */
  validate?: Handler<T>;
  /** Edits the object in place. Denies the request by throwing. */
  mutate?: Handler<T>;
  /** What the apiserver does when the handler times out. Default: Fail. */
  failurePolicy?: 'Fail' | 'Ignore';
  /** From 1 to 30. Default: 10. */
  timeoutSeconds?: number;
  namespaceSelector?: LabelSelector;
  objectSelector?: LabelSelector;
}

export interface Webhook extends DisposableResource {
  /** The name of its webhook configuration. */
  name: string;
}

const handler = z.custom<Handler>((value) => typeof value === 'function', 'must be a function').optional();

const optionsSchema = z
  .strictObject({
    resources: z.preprocess((input) => (typeof input === 'string' ? [input] : input), z.array(z.string()).min(1)),
    operations: z
      .array(z.enum(['CREATE', 'UPDATE', 'DELETE', 'CONNECT', '*']))
      .min(1)
      .default(['CREATE', 'UPDATE']),
    validate: handler,
    mutate: handler,
    failurePolicy: z.enum(['Fail', 'Ignore']).default('Fail'),
    timeoutSeconds: z.int().min(1).max(30).optional(),
    namespaceSelector: labelSelectorSchema.optional(),
    objectSelector: labelSelectorSchema.optional(),
  })
  .refine(({ validate, mutate }) => validate || mutate, 'needs a `validate` or a `mutate` function');

let registered = 0;

/** Runs a handler in this process as an admission webhook. It is in effect when this returns. */
export async function registerWebhook<T = KubeObject>(session: Session, options: WebhookOptions<T>): Promise<Webhook> {
  const { controlPlane } = session;
  const { resources, operations, validate, mutate, ...entry } = parseOrThrow(optionsSchema, options, 'the webhook');
  const api = await controlPlane.getApiClient();
  const rules = await Promise.all(resources.map((resource) => resolveRule(api, resource, operations)));
  const host = await getWebhookHost(session);
  // The apiserver calls mutating webhooks in the order of these names.
  const name = `kubeling-webhook-${String(++registered).padStart(6, '0')}-${randomBytes(4).toString('hex')}`;

  return createDisposableResource(controlPlane, async (onUndo) => {
    const add = async (reviewer: Reviewer) => {
      const kind = reviewer.mutates ? 'MutatingWebhookConfiguration' : 'ValidatingWebhookConfiguration';
      const handlerEntry = { ...entry, name: 'handler.kubeling.test', rules };
      const metadata = { name, labels: TRANSIENT_LABELS };
      onUndo(
        await host.register(
          (clientConfig) => createWebhookConfiguration(kind, metadata, [{ ...handlerEntry, clientConfig }]),
          reviewer,
        ),
      );
    };
    if (validate) await add({ mutates: false, handle: denyOnFalse(validate) });
    if (mutate) await add({ mutates: true, handle: useReturnedObject(mutate) });
    return { name };
  });
}

async function resolveRule(
  api: ApiClient,
  resource: string,
  operations: WebhookRule['operations'],
): Promise<WebhookRule> {
  const [name = '', ...subresource] = resource.split('/');
  const { apiVersion, plural } =
    name === '*' ? { apiVersion: '*/*', plural: '*' } : await resolveResourceName(api, name);
  return createWebhookRule({ apiVersion, plural: [plural, ...subresource].join('/') }, operations);
}

const denyOnFalse =
  (validate: Handler): Handler =>
  async (object, request) => {
    if ((await validate(object, request)) === false) throw new Error('the handler returned false');
  };

/** If the handler returns an edited copy, that copy is used. Any other return value is ignored. */
const useReturnedObject =
  (mutate: Handler): Handler =>
  async (object, request) => {
    const returned = (await mutate(object, request)) as KubeObject | undefined;
    if (request.object && returned?.kind === object.kind && returned.metadata) request.object = returned;
  };
