import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { readClusterManifests } from '../../cluster/manifests.ts';
import { outputPathSchema, portSchema as portNumber } from '../../config/schema/common.ts';
import { parseOrThrow } from '../../config/validation.ts';
import { applyObjects } from '../../kube/apply.ts';
import { isCrd } from '../../kube/crds.ts';
import type { ManifestInput } from '../../kube/manifests.ts';
import { UsageError } from '../../support/errors.ts';
import { writePrivateFile } from '../../support/files.ts';
import { IDENTITY_LABELS, TRANSIENT_LABELS } from '../../support/labels.ts';
import { findFreePort, LOOPBACK } from '../../support/ports.ts';
import { CANARY_LABEL, coversCanary } from '../../webhook/canary.ts';
import {
  type ClientConfig,
  WEBHOOK_KINDS,
  type WebhookConfiguration,
  type WebhookEntry,
} from '../../webhook/configuration.ts';
import type { Session } from '../session.ts';
import { getConversionService, redirectConversions } from './conversion-webhooks.ts';
import { createDisposableResource, type DisposableResource } from './disposable-resource.ts';
import { lockWebhookPort } from './port-lock.ts';
import { exposeWebhookPort, getWebhookHost } from './webhook-host.ts';

export interface ConnectOptions {
  /**
   * The loopback port on which the operator will listen. Default: a free one. Tests with the same port are serialized.
   */
  port?: number;
  /** Where to write tls.crt, tls.key and ca.crt. Default: a new directory, removed on dispose. */
  certDir?: string;
  /** Stay in effect through resets and restores, for an operator that runs through many tests. */
  keepOnReset?: boolean;
}

export interface ConnectedWebhooks extends DisposableResource {
  /** The address on which the operator must listen. */
  host: string;
  port: number;
  /** Holds tls.crt and tls.key, as controller-runtime expects. */
  certDir: string;
  /** The same values, as KUBELING_WEBHOOK_HOST, KUBELING_WEBHOOK_PORT and KUBELING_WEBHOOK_CERT_DIR. */
  env: Record<string, string>;
}

const optionsSchema = z.strictObject({
  port: portNumber.optional(),
  certDir: outputPathSchema.optional(),
  keepOnReset: z.boolean().optional(),
});

/** Points the service references in an operator's manifests at a port of this machine, and issues its certificate. */
export async function connectWebhooks(
  session: Session,
  manifests: ManifestInput,
  options: ConnectOptions = {},
): Promise<ConnectedWebhooks> {
  const { controlPlane } = session;
  const {
    keepOnReset = session.options.keepsOperators,
    port = await findFreePort(),
    certDir: chosenDirectory,
  } = parseOrThrow(optionsSchema, options, 'the options');
  const objects = await readClusterManifests(controlPlane, manifests);
  const crds = objects.filter(isCrd);
  const configurations = WEBHOOK_KINDS.flatMap((kind) =>
    objects.filter((object) => object.kind === kind),
  ) as unknown as WebhookConfiguration[];
  const services = [
    ...configurations.flatMap(({ webhooks }) => webhooks ?? []).map(({ clientConfig }) => clientConfig?.service),
    ...crds.map(getConversionService),
  ].filter((service) => service !== undefined);
  if (!services.length) {
    throw new UsageError(
      'These manifests have no webhook that names a service, so there is nothing to connect.\n' +
        'Give the webhook configurations of the operator, or its CRDs that have a conversion webhook.',
    );
  }

  const api = await controlPlane.getApiClient();
  const host = await getWebhookHost(session);
  const setUp = async (onUndo: (step: () => unknown) => void) => {
    if (options.port !== undefined) onUndo(await lockWebhookPort(session, port));
    const serviceNames = services.map(({ name, namespace }) => `${name}.${namespace}.svc`);
    const { cert, key, getClientConfig, close } = await exposeWebhookPort(controlPlane, port, serviceNames);
    onUndo(close);
    const certDir = chosenDirectory ?? createCertificateDirectory(controlPlane);
    if (!chosenDirectory) onUndo(() => rmSync(certDir, { recursive: true, force: true }));
    const files = { 'tls.crt': cert, 'tls.key': key, 'ca.crt': controlPlane.pki.read('ca.crt') };
    for (const [name, pem] of Object.entries(files)) writePrivateFile(join(certDir, name), pem);

    const unconverted = crds.filter((crd) => !getConversionService(crd));
    await applyObjects(api, unconverted);
    await redirectConversions(api, crds, { getClientConfig, labels: keepOnReset ? IDENTITY_LABELS : {}, onUndo });
    for (const { metadata, webhooks, ...type } of configurations) {
      const { name, annotations } = metadata;
      const labels = { ...metadata.labels, ...(keepOnReset ? IDENTITY_LABELS : TRANSIENT_LABELS) };
      const local = webhooks?.map((entry) => redirectWebhook(entry, getClientConfig));
      onUndo(await host.register(() => ({ ...type, metadata: { name, annotations, labels }, webhooks: local })));
    }
    const env = {
      KUBELING_WEBHOOK_HOST: LOOPBACK,
      KUBELING_WEBHOOK_PORT: String(port),
      KUBELING_WEBHOOK_CERT_DIR: certDir,
    };
    return { host: LOOPBACK, port, certDir, env };
  };
  return createDisposableResource(controlPlane, setUp, { keepOnReset });
}

function createCertificateDirectory(controlPlane: ControlPlane): string {
  const parent = join(controlPlane.directory, 'webhooks');
  mkdirSync(parent, { recursive: true, mode: 0o700 });
  return mkdtempSync(join(parent, 'serving-certs-'));
}

function redirectWebhook(entry: WebhookEntry, getClientConfig: (path?: string) => ClientConfig): WebhookEntry {
  const { clientConfig, rules, objectSelector } = entry;
  const local = {
    ...entry,
    clientConfig: clientConfig?.service ? getClientConfig(clientConfig.service.path) : clientConfig,
  };
  if (!rules?.some(coversCanary)) return local;
  // The operator is not running yet, and its webhooks' errors would mask the canary's response.
  const matchExpressions = [
    ...(objectSelector?.matchExpressions ?? []),
    { key: CANARY_LABEL, operator: 'DoesNotExist' },
  ];
  return { ...local, objectSelector: { ...objectSelector, matchExpressions } };
}
