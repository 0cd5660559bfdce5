import { mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { loadSettings } from '../load.ts';

const scratch = mkdtempDisposableSync(join(tmpdir(), 'kubeling-translate-'));
afterAll(() => scratch.remove());
const policy = join(scratch.path, 'policy.yaml');
writeFileSync(policy, 'kind: Policy');

const KIND = 'kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n';
const KWOK = 'kind: KwokctlConfiguration\napiVersion: config.kwok.x-k8s.io/v1alpha1\n';

function load(text: string) {
  writeFileSync(join(scratch.path, 'c.yaml'), text);
  return loadSettings({ config: join(scratch.path, 'c.yaml') });
}
const listErrors = (text: string) =>
  load(text).then(
    () => expect.unreachable(),
    ({ message }) => message.replaceAll(`${scratch.path}/`, '').split('\n  ').slice(1),
  );

test('a kind config is translated', async () => {
  const settings = await load(`${KIND}name: dev
featureGates: {A: yes}
runtimeConfig: {api/alpha: "true"}
networking: {apiServerPort: 7443, podSubnet: 10.1.0.0/16, disableDefaultCNI: false}
nodes:
- role: control-plane
  image: kindest/node:v1.30.3@sha256:abc
  extraMounts: [{hostPath: ./policy.yaml, containerPath: /etc/policies/audit.yaml}]
  kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    apiServer:
      extraArgs: {audit-policy-file: /policies/audit.yaml, audit-log-path: /var/log/k8s/audit.log}
      extraVolumes:
      - {name: policies, hostPath: /etc/policies, mountPath: /policies}
      - {name: logs, hostPath: /var/log/k8s, mountPath: /var/log/k8s}
    scheduler:
      extraArgs: [{name: v, value: "4"}]
  - |
    kind: InitConfiguration
    nodeRegistration: {kubeletExtraArgs: {node-labels: "ingress-ready=true"}}
- role: worker
- {role: worker, labels: {version: 1.10}}
- role: worker
`);
  const role = 'node-role.kubernetes.io/control-plane';
  expect(settings.translation?.config).toEqual({
    apiVersion: 'kubeling/v1alpha1',
    kind: 'Cluster',
    name: 'dev',
    kubeVersion: '1.30.3',
    featureGates: { A: true },
    networking: { podSubnet: '10.1.0.0/16' },
    nodes: [
      {
        name: 'control-plane',
        count: 1,
        labels: { [role]: '', 'ingress-ready': 'true' },
        taints: [{ key: role, effect: 'NoSchedule' }],
      },
      { name: 'worker', count: 2 },
      { name: 'worker2', count: 1, labels: { version: '1.10' } },
    ],
    components: {
      'kube-apiserver': {
        port: 7443,
        runtimeConfig: { 'api/alpha': 'true' },
        extraArgs: { 'audit-policy-file': './policy.yaml', 'audit-log-path': '-' },
      },
      'kube-scheduler': { extraArgs: { v: '4' } },
    },
  });
  expect(settings.components['kube-apiserver']?.inputFiles).toEqual([policy]);
});

test('the single node of a minimal kind config has no taint', async () => {
  expect((await load(KIND)).nodes).toMatchObject([{ name: 'control-plane', count: 1, taints: [] }]);
});

test('each kind field without an equivalent is listed with its line', async () => {
  const errors = await listErrors(`${KIND}name: Dev
networking:
  kubeProxyMode: ipvs
nodes:
- extraPortMappings:
  - {containerPort: 80, hostPort: 80}
  kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    etcd:
      local:
        dataDir: /tmp
`);
  expect(errors.map((line: string) => line.replace(/ (has no equivalent|must be).*/, ''))).toEqual([
    'c.yaml:5: networking.kubeProxyMode',
    'c.yaml:8: nodes[0].extraPortMappings[0]',
    'c.yaml:14: nodes[0].kubeadmConfigPatches[0].etcd.local.dataDir',
    'c.yaml:3: name',
  ]);
});

test('a kwok config is translated', async () => {
  const settings = await load(`${KWOK}options:
  kubeVersion: v1.33.4
  kubeApiserverPort: 7443
  prometheusPort: 9090
  kubeFeatureGates: A=true,B=false
  disableKubeScheduler: true
  kubeAuditPolicy: policy.yaml
  etcdQuotaBackendSize: 1Gi
componentsPatches:
- name: kube-apiserver
  extraArgs:
  - {key: service-cluster-ip-range, value: 10.32.0.0/16}
  - {key: api-audiences, value: a}
  - {key: api-audiences, value: b}
  extraEnvs: [{name: GOGC, value: 50}]
  extraVolumes: [{name: data, hostPath: ., mountPath: /data, readOnly: true}]
`);
  expect(settings).toMatchObject({
    kubeVersion: '1.33.4',
    nodes: [{ count: 0 }],
    featureGates: { A: true, B: false },
    networking: { serviceSubnet: '10.32.0.0/16' },
    prometheus: { enabled: true },
    components: {
      etcd: { extraArgs: { 'quota-backend-bytes': '1073741824' } },
      'kube-scheduler': { enabled: false },
      'kube-apiserver': {
        port: 7443,
        auditPolicy: { kind: 'Policy' },
        env: { GOGC: '50' },
        extraArgs: { 'api-audiences': ['a', 'b'] },
        mounts: [{ hostPath: scratch.path, mountPath: '/data', readOnly: true }],
      },
    },
  });
});

test('each kwok field and document without an equivalent is listed with its line', async () => {
  const text = `kind: KwokctlConfiguration\n\noptions:\n  jaegerPort: 1\ncomponentsPatches:\n- name: jaeger\n---\nkind: Stage\napiVersion: kwok.x-k8s.io/v1alpha1\n`;
  expect((await listErrors(text)).map((line: string) => line.split(' ', 2).join(' '))).toEqual([
    'c.yaml:4: options.jaegerPort',
    'c.yaml:6: componentsPatches[0]',
    'c.yaml:8: kind',
  ]);
});

test('a config of any shape is translated or rejected as a usage error', async () => {
  const key = fc.constantFrom(
    ...['nodes', 'role', 'labels', 'image', 'extraMounts', 'extraPortMappings', 'kubeadmConfigPatches', 'networking'],
    ...['options', 'componentsPatches', 'extraArgs', 'extraVolumes', 'enable', 'etcdImage', 'name', '__proto__'],
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, 1, true, 'etcd', 'kind: ClusterConfiguration\napiServer: [1]'),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(key, tie('value'), { maxKeys: 3 }),
    ),
  }));
  const property = fc.property(fc.constantFrom(KIND, KWOK), key, value, async (header, field, content) => {
    const error = await load(`${header}${field}: ${JSON.stringify(content)}`).catch((error) => error);
    if (error instanceof Error) expect(error.name, error.stack).toBe('UsageError');
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});
