import { type ApiClient, ignoreStatus } from '../kube/api.ts';
import { logIgnoredError } from '../support/debug.ts';
import { IDENTITY_LABELS, TRANSIENT_LABELS } from '../support/labels.ts';
import { Canary } from './canary.ts';
import {
  type ClientConfig,
  createWebhookConfiguration,
  getConfigurationPath,
  type WebhookConfiguration,
} from './configuration.ts';

const getPath = ({ kind, apiVersion, metadata }: WebhookConfiguration) =>
  getConfigurationPath(kind, metadata.name, apiVersion);

/** Creates or replaces a configuration, and returns the previous and the stored one. */
async function upsertConfiguration(
  api: ApiClient,
  desired: WebhookConfiguration,
): Promise<{ stored: WebhookConfiguration; old?: WebhookConfiguration }> {
  const collection = getConfigurationPath(desired.kind, '', desired.apiVersion);
  const created = await api.post<WebhookConfiguration>(collection, desired).catch(ignoreStatus(409));
  if (created) return { stored: created };
  const old = await api.get<WebhookConfiguration>(getPath(desired)).catch(ignoreStatus(404));
  const metadata = { ...desired.metadata, resourceVersion: old?.metadata.resourceVersion };
  const stored =
    old &&
    (await api.put<WebhookConfiguration>(getPath(desired), { ...desired, metadata }).catch(ignoreStatus(404, 409)));
  return stored ? { stored, old } : upsertConfiguration(api, desired);
}

export interface Registration {
  /** Why the apiserver's call to the canary's address failed, if it did. */
  unreachable?: string;
  /** Restores the previous configuration of that name, and waits until these webhooks are no longer called. */
  unregister(): Promise<void>;
}

/** Stores a configuration with a canary in it, and waits until it is in effect. */
export async function registerConfiguration(
  api: ApiClient,
  desired: WebhookConfiguration,
  canary: Canary,
  canaryAddress: ClientConfig,
): Promise<Registration> {
  const webhooks = [canary.createWebhook(canaryAddress), ...(desired.webhooks ?? [])];
  const { old } = await upsertConfiguration(api, { ...desired, webhooks });
  const undo = async () => {
    // A previous configuration that kubeling wrote points to a process that has been superseded or has exited.
    if (
      old &&
      !Object.keys({ ...IDENTITY_LABELS, ...TRANSIENT_LABELS }).some((label) => old.metadata.labels?.[label])
    ) {
      const { resourceVersion: _, ...metadata } = old.metadata;
      await upsertConfiguration(api, { ...old, metadata });
    } else await api.delete(getPath(desired)).catch(ignoreStatus(404));
  };
  try {
    const { unreachable } = await canary.waitUntilActive();
    return { unreachable, unregister: () => undo().then(() => canary.waitUntilInactive()) };
  } catch (error) {
    await undo().catch(logIgnoredError('Undoing a failed registration'));
    throw error;
  }
}

/** One of a server's two configurations. With no webhooks it is absent. */
export class ManagedConfiguration {
  readonly #api: ApiClient;
  readonly #desired: WebhookConfiguration;
  readonly #canaryAddress: ClientConfig;
  /** The resourceVersion that is known to be in effect. */
  #verifiedVersion: string | undefined;

  constructor(api: ApiClient, desired: WebhookConfiguration, canaryAddress: ClientConfig) {
    this.#api = api;
    this.#desired = desired;
    this.#canaryAddress = canaryAddress;
  }

  /**
   * Reconciles the configuration, without a write if it is current. Returns the reason if the apiserver cannot reach
   * the server.
   */
  async sync(): Promise<string | undefined> {
    const live = await this.#api.get<WebhookConfiguration>(getPath(this.#desired)).catch(ignoreStatus(404));
    const isEmpty = !this.#desired.webhooks?.length;
    if (live ? live.metadata.resourceVersion === this.#verifiedVersion : isEmpty) return undefined;
    const written = isEmpty ? await this.remove() : await upsertConfiguration(this.#api, this.#desired);

    // The apiserver loads configurations of one kind in order, so a later one being active implies that this one is. A
    // separate canary keeps only the routes in this one, and lets several server replicas sync concurrently.
    const canary = new Canary(this.#api);
    const metadata = { name: `kubeling-canary-${canary.token}`, labels: TRANSIENT_LABELS };
    const canaryConfiguration = createWebhookConfiguration(this.#desired.kind, metadata, []);
    const { unreachable, unregister } = await registerConfiguration(
      this.#api,
      canaryConfiguration,
      canary,
      this.#canaryAddress,
    );
    await unregister();
    if (!unreachable) this.#verifiedVersion = written?.stored.metadata.resourceVersion;
    return unreachable;
  }

  async remove(): Promise<undefined> {
    await this.#api.delete(getPath(this.#desired)).catch(ignoreStatus(404));
  }
}
