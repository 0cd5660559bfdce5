import pLimit from 'p-limit';
import type { ApiClient } from '../kube/api.ts';
import { IDENTITY_LABELS } from '../support/labels.ts';
import { createWebhookConfiguration, encodeCaBundle, WEBHOOK_KINDS } from '../webhook/configuration.ts';
import { ManagedConfiguration } from '../webhook/registration.ts';
import type { ServeSettings } from './options.ts';
import type { Route } from './routes.ts';
import { ensureDefaultQueue, installCrds } from './volcano/standalone.ts';

export const CANARY_PATH = '/canary';

/** Manages a server's cluster objects: its webhook configurations and, in standalone mode, Volcano's CRDs and queue. */
export class WebhookRegistrar {
  /** Whether all objects were in effect at the last `sync`. */
  isComplete = false;
  readonly #api: ApiClient;
  readonly #standalone: boolean;
  readonly #configurations: ManagedConfiguration[];
  readonly #serialize = pLimit(1);
  #isUnregistered = false;

  constructor(api: ApiClient, settings: ServeSettings, routes: Map<string, Route>, ca: string) {
    const getClientConfig = (path: string) => ({ ...settings.getClientConfig(path), caBundle: encodeCaBundle(ca) });
    const metadata = { name: settings.configurationName, labels: IDENTITY_LABELS };
    this.#api = api;
    this.#standalone = settings.standalone ?? false;
    this.#configurations = WEBHOOK_KINDS.map((kind) => {
      const webhooks = [...routes]
        .filter(([, { mutates }]) => mutates === (kind === 'MutatingWebhookConfiguration'))
        .map(([path, { webhook }]) => ({ ...webhook, clientConfig: getClientConfig(path) }));
      return new ManagedConfiguration(
        api,
        createWebhookConfiguration(kind, metadata, webhooks),
        getClientConfig(CANARY_PATH),
      );
    });
  }

  /** Reconciles missing or changed objects. Returns the reason if the apiserver cannot reach the server. */
  sync(): Promise<string | undefined> {
    return this.#serialize(async () => {
      if (this.#isUnregistered) return 'The server is closing.';
      const steps = [
        ...this.#configurations.map((each) => each.sync()),
        this.#standalone ? installCrds(this.#api).then(() => undefined) : undefined,
      ];
      // Every step settles before a failure is reported, so that none writes after `unregister`.
      await Promise.allSettled(steps);
      const unreachable = (await Promise.all(steps)).find(Boolean);
      if (this.#standalone && !unreachable) await ensureDefaultQueue(this.#api);
      this.isComplete = !unreachable;
      return unreachable;
    });
  }

  unregister(): Promise<void> {
    this.#isUnregistered = true;
    return this.#serialize(async () => {
      await Promise.all(this.#configurations.map((each) => each.remove()));
    });
  }
}
