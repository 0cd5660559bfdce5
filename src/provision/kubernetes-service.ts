// The `kubernetes` Service. The apiserver creates it up to 100 ms after it is ready, unless it already exists.

import type { ControlPlane } from '../cluster/control-plane.ts';
import { waitUntilReady } from '../cluster/supervisor/readiness.ts';
import { getFlagValue } from '../components/flags.ts';
import { isInMinorRange } from '../components/versions.ts';
import { ignoreStatus } from '../kube/api.ts';
import { logIgnoredError } from '../support/debug.ts';
import { getFirstHostIp, parseCidrList } from '../support/ip.ts';
import { APISERVER } from '../support/names.ts';
import { selectNetwork } from '../support/networks.ts';

const SERVICES_PATH = '/api/v1/namespaces/default/services';

/** Creates the Service before the apiserver does, and its endpoints if the apiserver does not reconcile them. */
export async function createKubernetesService(controlPlane: ControlPlane, signal: AbortSignal): Promise<void> {
  const apiserver = controlPlane.getSpec(APISERVER);
  const { serviceSubnet } = controlPlane.settings.networking;
  const port = Number(getFlagValue(apiserver, 'secure-port'));
  const hasDefaultFlags =
    getFlagValue(apiserver, 'service-cluster-ip-range') === serviceSubnet &&
    !getFlagValue(apiserver, 'kubernetes-service-node-port');
  if (hasDefaultFlags) {
    const service = {
      metadata: { name: 'kubernetes', labels: { component: 'apiserver', provider: 'kubernetes' } },
      spec: { clusterIP: getFirstHostIp(serviceSubnet), ports: [{ name: 'https', port: 443, targetPort: port }] },
    };
    const api = await controlPlane.getApiClient();
    // After a failure, the apiserver creates it.
    await api.post(SERVICES_PATH, service, { signal }).catch(logIgnoredError('create the kubernetes Service'));
  }
  if (getFlagValue(apiserver, 'endpoint-reconciler-type') === 'none') await createEndpoints(controlPlane, port, signal);
}

/** Validation rejects the apiserver's loopback address, so the endpoint is the unused first address of the node network. */
async function createEndpoints(controlPlane: ControlPlane, port: number, signal: AbortSignal): Promise<void> {
  const { networking } = controlPlane.settings;
  const [{ family }] = parseCidrList(networking.serviceSubnet);
  const ip = getFirstHostIp(selectNetwork('nodes', family, networking).text);
  const ports = [{ name: 'https', port, protocol: 'TCP' }];
  const sliceVersion = isInMinorRange(controlPlane.kubeVersion, [21]) ? 'v1' : 'v1beta1';
  const api = await controlPlane.getApiClient();
  // 404: the API is disabled.
  const create = (path: string, labels: object, fields: object) =>
    api.post(path, { metadata: { name: 'kubernetes', labels }, ...fields }, { signal }).catch(ignoreStatus(404, 409));
  await Promise.all([
    create(
      '/api/v1/namespaces/default/endpoints',
      { 'endpointslice.kubernetes.io/skip-mirror': 'true' },
      { subsets: [{ addresses: [{ ip }], ports }] },
    ),
    create(
      `/apis/discovery.k8s.io/${sliceVersion}/namespaces/default/endpointslices`,
      { 'kubernetes.io/service-name': 'kubernetes' },
      { addressType: family, endpoints: [{ addresses: [ip], conditions: { ready: true } }], ports },
    ),
  ]);
}

/** If the baseline lacked the Service, every reset would delete it. */
export const waitForKubernetesService = (controlPlane: ControlPlane, signal: AbortSignal): Promise<void> =>
  waitUntilReady(controlPlane, controlPlane.getSpec(APISERVER), signal, {
    getClient: () => controlPlane.getApiClient(),
    path: `${SERVICES_PATH}/kubernetes`,
  });
