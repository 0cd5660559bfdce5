// The apiserver loads a webhook configuration shortly after storing it, and no API reports when. The configuration
// therefore gets an extra webhook, which matches one unique dry run. While that dry run is denied, the whole
// configuration is in effect.
import { randomBytes } from 'node:crypto';
import { type ApiClient, ApiError } from '../kube/api.ts';
import { indentLines, KubelingError } from '../support/errors.ts';
import { runWithTimeout, waitUntil } from '../support/wait.ts';
import { addWebhookDefaults, type ClientConfig, type WebhookEntry, type WebhookRule } from './configuration.ts';
import type { AdmissionRequest } from './review.ts';

/** Marks kubeling's own dry runs, which are not passed to users' handlers. */
export const CANARY_LABEL = 'kubeling/canary';

/** Every supported release has CSINodes, they are cluster-scoped, and few webhooks match them. */
const TARGET = { group: 'storage.k8s.io', version: 'v1', resource: 'csinodes', kind: 'CSINode' };
const CANARY_TIMEOUT_MS = 20_000;
const ARRIVED = 'the canary has arrived';

export const getCanaryToken = (request: AdmissionRequest): string | undefined =>
  request.dryRun ? request.object?.metadata?.labels?.[CANARY_LABEL] : undefined;

/** A server's response to its own canary request. */
export function denyCanary(_object: unknown, request: AdmissionRequest): never {
  throw new Error(`${ARRIVED}: ${getCanaryToken(request)}`);
}

export function coversCanary({ apiGroups, apiVersions, resources, operations, scope }: WebhookRule): boolean {
  const matchesName = (names: string[] = [], name: string) => names.some((each) => ['*', '*/*', name].includes(each));
  return (
    scope !== 'Namespaced' &&
    matchesName(apiGroups, TARGET.group) &&
    matchesName(apiVersions, TARGET.version) &&
    matchesName(resources, TARGET.resource) &&
    matchesName(operations, 'CREATE')
  );
}

export class Canary {
  readonly token = randomBytes(8).toString('hex');
  readonly #api: ApiClient;

  constructor(api: ApiClient) {
    this.#api = api;
  }

  /** The webhook to put first in the configuration. */
  createWebhook(clientConfig: ClientConfig): WebhookEntry {
    const { group, version, resource } = TARGET;
    return addWebhookDefaults({
      name: `canary-${this.token}.kubeling.test`,
      clientConfig,
      rules: [{ apiGroups: [group], apiVersions: [version], resources: [resource], operations: ['CREATE'] }],
      objectSelector: { matchLabels: { [CANARY_LABEL]: this.token } },
      failurePolicy: 'Fail',
      timeoutSeconds: 5,
    });
  }

  /** Waits until the apiserver calls the webhook. If the call fails, returns the apiserver's error message. */
  async waitUntilActive(): Promise<{ unreachable?: string }> {
    const denial = await this.#dryRunUntil('begin', (message) => this.#isCanaryDenial(message));
    return denial.includes(ARRIVED) ? {} : { unreachable: denial };
  }

  async waitUntilInactive(): Promise<void> {
    await this.#dryRunUntil('cease', (message) => !this.#isCanaryDenial(message));
  }

  #isCanaryDenial(denial: string): boolean {
    return denial.includes(`canary-${this.token}.`) || denial.includes(`${ARRIVED}: ${this.token}`);
  }

  async #dryRunUntil(change: string, isDone: (denial: string) => boolean): Promise<string> {
    let denial = '';
    const createError = () =>
      new KubelingError(
        `The apiserver did not ${change} to call a webhook within ${CANARY_TIMEOUT_MS / 1000} s.\n` +
          (denial
            ? `${indentLines(denial)}\nThat stops the dry run of a CSINode with which kubeling checks. Fix or remove it.`
            : 'Check that it runs the MutatingAdmissionWebhook and ValidatingAdmissionWebhook plugins.'),
      );
    const checkDenial = async (signal: AbortSignal) => {
      denial = await this.#dryRun(signal);
      return isDone(denial);
    };
    await runWithTimeout({ timeoutMs: CANARY_TIMEOUT_MS, createError }, (signal) =>
      waitUntil(() => checkDenial(signal), { signal, intervalMs: 1 }),
    );
    return denial;
  }

  /** Returns the denial message, if a webhook denied the request. */
  async #dryRun(signal: AbortSignal): Promise<string> {
    const { group, version, resource, kind } = TARGET;
    const metadata = { name: 'kubeling-canary', labels: { [CANARY_LABEL]: this.token } };
    const object = { apiVersion: `${group}/${version}`, kind, metadata, spec: { drivers: [] } };
    try {
      await this.#api.post(`/apis/${group}/${version}/${resource}`, object, { query: { dryRun: 'All' }, signal });
      return '';
    } catch (error) {
      if (error instanceof ApiError && error.message.includes('webhook "')) return error.message;
      throw error;
    }
  }
}
