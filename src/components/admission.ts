import { BIN_PACKING_ROUTE, VOLCANO_ROUTES } from '../admission/flags.ts';
import type { Settings } from '../config/schema/cluster.ts';
import { formatHostPort } from '../spec/placement.ts';
import { getConfigurationPath, WEBHOOK_KINDS } from '../webhook/configuration.ts';
import type { SpecBuilder } from './builder.ts';
import { defineComponent, NODE_PROGRAM } from './define.ts';
import { createApiIdentity, MASTERS_GROUP } from './identity.ts';
import { hasKubernetesFeature } from './versions.ts';

const CONFIGURATION = 'kubeling-admission';
const BUNDLE = 'admission.mjs';
const CONF = 'admission-conf.json';

/** Whether the bin-packing scheduler runs. If not, pods must not be assigned to it. */
export const isBinPackingActive = (settings: Settings, kubeVersion: string): boolean =>
  settings.binPacking.enabled &&
  settings.components['bin-packing-scheduler']?.enabled !== false &&
  hasKubernetesFeature('schedulerProfiles', kubeVersion);

export const needsAdmissionServer = (settings: Settings, kubeVersion: string): boolean =>
  settings.admission.volcano || isBinPackingActive(settings, kubeVersion);

export const buildAdmissionSpec: SpecBuilder = (context) => {
  const { name, placement, settings, kubeVersion } = context;
  const { volcano, schedulerNames, ignoredNamespaces, resourceGroups } = settings.admission;
  const { namespaceSelector } = settings.binPacking;
  const isBinPacking = isBinPackingActive(settings, kubeVersion);
  const identity = createApiIdentity(context, { commonName: 'kubeling:admission', groups: [MASTERS_GROUP] });
  const listen = placement.listen('https');
  const buildEndpoint = (path: string) => ({ port: 'https', path, caName: 'ca' as const });

  return defineComponent(context, {
    program: NODE_PROGRAM,
    leadingArgs: [placement.getFilePath(BUNDLE)],
    flags: {
      kubeconfig: identity.kubeconfig,
      'kube-api-qps': 5000,
      'kube-api-burst': 10_000,
      'tls-cert-file': identity.cert,
      'tls-private-key-file': identity.key,
      'ca-cert-file': identity.ca,
      'client-ca-file': identity.ca,
      'listen-address': listen.host,
      port: listen.port,
      'webhook-url': `https://${formatHostPort(placement.getPeerAddress(name, 'https'))}`,
      'configuration-name': CONFIGURATION,
      // The supervisor deletes the configurations. A terminating pod must not delete those of its replacement.
      'keep-webhooks': true,
      'enabled-admission': [...(volcano ? VOLCANO_ROUTES : []), ...(isBinPacking ? [BIN_PACKING_ROUTE] : [])].join(','),
      'bin-packing-namespaces': isBinPacking && namespaceSelector ? JSON.stringify(namespaceSelector) : undefined,
      // The server installs the CRDs. As `objects` they would be deleted with the component, along with the user's
      // Jobs.
      standalone: volcano || undefined,
      'scheduler-name': schedulerNames,
      'ignored-namespaces': ignoredNamespaces?.join(','),
      'admission-conf': resourceGroups && placement.getFilePath(CONF),
    },
    certificates: identity.certificates,
    files: {
      ...identity.files,
      [BUNDLE]: { bundle: BUNDLE },
      ...(resourceGroups && { [CONF]: { text: JSON.stringify({ resourceGroups }) } }),
    },
    ports: { https: { defaultPort: 8443 } },
    probe: buildEndpoint('/readyz'),
    metrics: buildEndpoint('/metrics'),
    resync: buildEndpoint('/catch-up'),
    cleanupPaths: WEBHOOK_KINDS.map((kind) => getConfigurationPath(kind, CONFIGURATION)),
  });
};
