import { formatHostPort } from '../spec/placement.ts';
import { IDENTITY_LABEL } from '../support/labels.ts';
import { APISERVER } from '../support/names.ts';
import { hasRealGroup } from '../support/real-nodes.ts';
import {
  API_SERVICES_PATH,
  METRICS_API_SERVICE,
  SERVICE_PATH,
  SIMULATOR_SERVICE,
  type SimulatorConfig,
  type StoredRule,
  SYSTEM_NAMESPACE,
} from '../support/simulation.ts';
import { parseDuration } from '../support/units.ts';
import type { SpecBuilder } from './builder.ts';
import { defineComponent, NODE_PROGRAM } from './define.ts';
import { getFlagValue, parseBooleanFlag } from './flags.ts';
import { hasGateway } from './gateway.ts';
import { createApiIdentity, MASTERS_GROUP, selectCredentialFiles } from './identity.ts';
import { hasKubernetesFeature } from './versions.ts';

/** The shortest default that the controller-manager has had. */
const DEFAULT_GRACE_PERIOD_MS = 40_000;
/** Sorted, as the apiserver requires. */
const DECLARED_FEATURES = [
  'InPlacePodLevelResourcesVerticalScaling',
  'InPlacePodVerticalScalingInitContainers',
  'RestartAllContainersOnContainerExits',
];

/** V8's default lets the young generation of a busy simulator grow by 50 MiB, which saves no CPU time. */
const V8_FLAGS = ['--max-semi-space-size=4'];

/** An APIService of this name that the user installed has no such label, and is kept. */
const OWN_API_SERVICE_PATH = `${API_SERVICES_PATH}?fieldSelector=metadata.name%3D${METRICS_API_SERVICE}&labelSelector=${IDENTITY_LABEL}`;

export const buildSimulatorSpec: SpecBuilder = (context) => {
  const { name, placement, settings, kubeVersion, earlierSpecs } = context;
  const controllers = earlierSpecs.find((spec) => spec.name === 'kube-controller-manager');
  const apiserver = earlierSpecs.find((spec) => spec.name === APISERVER);
  const advertise = placement.getPeerAddress(name, 'https');
  // The apiserver expects the first name when it calls a kubelet, and the second when it calls an aggregated API.
  const hosts = [advertise.host, `${SIMULATOR_SERVICE}.${SYSTEM_NAMESPACE}.svc`];
  const { cert, key, ca, certificates } = createApiIdentity(context, {
    commonName: 'kubeling:simulator',
    groups: [MASTERS_GROUP],
    hosts,
  });
  const config: SimulatorConfig = {
    listen: placement.listen('https'),
    advertise,
    server: `https://${formatHostPort(placement.getPeerAddress('kube-apiserver', 'https'))}`,
    files: {
      cert,
      key,
      ca,
      frontProxyCa: placement.getFilePath('pki/front-proxy-ca.crt'),
      gatewayCaCert: placement.getFilePath('pki/gateway-ca.crt'),
      gatewayCaKey: placement.getFilePath('pki/gateway-ca.key'),
    },
    kubeVersion,
    declaredFeatures: hasKubernetesFeature('declaredFeatures', kubeVersion) ? DECLARED_FEATURES : undefined,
    networking: settings.networking,
    rangesAreAssigned: getFlagValue(controllers, 'allocate-node-cidrs') === 'true',
    gracePeriodMs:
      parseDuration(getFlagValue(controllers, 'node-monitor-grace-period') ?? '') || DEFAULT_GRACE_PERIOD_MS,
    hasGateway: hasGateway(context),
    sharesLoopback: settings.runtime === 'binary',
    routesToEndpoints: parseBooleanFlag(getFlagValue(apiserver, 'enable-aggregator-routing')),
    defaultStorageClass: settings.defaultStorageClass,
    hasRealNodes: hasRealGroup(settings.nodes) || undefined,
    provisioners: settings.provisioners,
    loadBalancers: settings.loadBalancers,
    nodeImages: settings.nodeImages,
    podRules: settings.podRules as StoredRule[],
  };
  const createEndpoint = (path: string) => ({ port: 'https', path, caName: 'ca' as const });

  return defineComponent(context, {
    program: NODE_PROGRAM,
    startsWhen: 'serving',
    leadingArgs: [...V8_FLAGS, placement.getFilePath('simulator.mjs')],
    flags: { config: placement.getFilePath('simulator.json'), 'cert-manager': settings.certManager },
    certificates,
    files: {
      ...selectCredentialFiles('ca.crt', 'front-proxy-ca.crt', `${name}.crt`, `${name}.key`),
      ...selectCredentialFiles('gateway-ca.crt', 'gateway-ca.key'),
      'simulator.mjs': { bundle: 'simulator.mjs' },
      'simulator.json': { text: JSON.stringify(config) },
    },
    ports: { https: { defaultPort: 10250 } },
    probe: createEndpoint('/readyz'),
    metrics: createEndpoint('/metrics'),
    resync: createEndpoint('/catch-up'),
    cleanupPaths: [OWN_API_SERVICE_PATH, SERVICE_PATH],
  });
};
