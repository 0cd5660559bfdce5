// The objects that a cluster with real nodes has besides its Nodes.
import { AGENT_USER, getDnsIp } from '../../components/real-node.ts';
import { type ApiClient, ignoreStatus } from '../../kube/api.ts';
import type { Networking } from '../../support/networks.ts';
import { SIMULATED_KEY, SIMULATED_TAINT } from '../../support/real-nodes.ts';
import { AS_KUBELET } from './node-objects.ts';

const RBAC_PATH = '/apis/rbac.authorization.k8s.io/v1';

const AGENT_ROLE = {
  metadata: { name: AGENT_USER },
  rules: [
    {
      apiGroups: ['', 'discovery.k8s.io', 'networking.k8s.io'],
      resources: [
        'services',
        'endpoints',
        'endpointslices',
        'namespaces',
        'nodes',
        'servicecidrs',
        'persistentvolumes',
      ],
      verbs: ['get', 'list', 'watch'],
    },
    { apiGroups: ['', 'events.k8s.io'], resources: ['events'], verbs: ['create', 'patch', 'update'] },
  ],
};

const AGENT_BINDING = {
  metadata: { name: AGENT_USER },
  roleRef: { kind: 'ClusterRole', name: AGENT_USER },
  subjects: [{ kind: 'User', name: AGENT_USER }],
};

/** `runtimeClassName: simulated` is a pod's shortest way to ask for a simulated node. */
const SIMULATED_RUNTIME_CLASS = {
  metadata: { name: 'simulated' },
  handler: 'simulated',
  scheduling: { nodeSelector: { [SIMULATED_KEY]: 'true' }, tolerations: [SIMULATED_TAINT] },
};

/** Each node has this Service's address itself, so the label keeps kube-proxy away. Charts name it as their resolver. */
const buildDnsService = (networking: Networking): object => ({
  metadata: {
    name: 'kube-dns',
    labels: { 'k8s-app': 'kube-dns', 'service.kubernetes.io/service-proxy-name': 'kubeling' },
  },
  spec: {
    clusterIP: getDnsIp(networking),
    ports: [
      { name: 'dns', port: 53, protocol: 'UDP' },
      { name: 'dns-tcp', port: 53, protocol: 'TCP' },
    ],
  },
});

/** Creates those that are missing. It reads first, because a create would call the user's webhooks. */
export async function ensureClusterObjects(api: ApiClient, networking: Networking, signal: AbortSignal): Promise<void> {
  const objects: [path: string, name: string, body: object][] = [
    [`${RBAC_PATH}/clusterroles`, AGENT_USER, AGENT_ROLE],
    [`${RBAC_PATH}/clusterrolebindings`, AGENT_USER, AGENT_BINDING],
    ['/apis/node.k8s.io/v1/runtimeclasses', 'simulated', SIMULATED_RUNTIME_CLASS],
    ['/api/v1/namespaces/kube-system/services', 'kube-dns', buildDnsService(networking)],
  ];
  await Promise.all(
    objects.map(async ([path, name, body]) => {
      if (await api.get(`${path}/${name}`, { signal }).catch(ignoreStatus(404))) return;
      await api.post(path, body, { query: AS_KUBELET, signal }).catch(ignoreStatus(409));
    }),
  );
}
