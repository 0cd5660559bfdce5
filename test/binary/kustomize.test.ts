import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createCluster } from 'kubeling';
import { expect, test } from 'vitest';
import { loadSettings } from '../../src/config/load.ts';
import { computePoolKey } from '../../src/pool/pool-key.ts';
import { createScratchDirectory, kubeling } from '../support/kubeling.ts';
import { configMap } from '../support/objects.ts';

const webhook = {
  name: 'widgets.example.com',
  sideEffects: 'None',
  admissionReviewVersions: ['v1'],
  clientConfig: { service: { name: 'webhook', namespace: 'system' } },
};

const createProject = () =>
  createScratchDirectory({
    'base/kustomization.yaml': { resources: ['map.yaml'] },
    'base/map.yaml': configMap('map'),
    'base/unlisted.yaml': 'not: a manifest',
    'overlay/kustomization.yaml': { resources: ['../base'], namePrefix: 'dev-' },
    'broken/kustomization.yaml': { resources: ['absent.yaml'] },
    'webhook/kustomization.yml': { resources: ['manifests.yaml'], namePrefix: 'dev-' },
    'webhook/manifests.yaml': {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'validating' },
      webhooks: [webhook],
    },
  });

test('a kustomization is built for the manifests setting, apply and connectWebhooks', async () => {
  const project = createProject();
  await using cluster = await createCluster({ manifests: [join(project, 'overlay')] });
  expect((await cluster.get('configmap/dev-map')).metadata.name).toBe('dev-map');
  expect(await cluster.apply(join(project, 'base/kustomization.yaml'))).toMatchObject([{ metadata: { name: 'map' } }]);
  await cluster.connectWebhooks(join(project, 'webhook'));
  const { webhooks } = await cluster.get('validatingwebhookconfiguration/dev-validating');
  expect(webhooks[0].clientConfig.url).toMatch(/^https:/);
  await expect(cluster.apply(join(project, 'broken'))).rejects.toThrow(/Cannot build the kustomization.*absent.yaml/s);
});

test('the pool key covers a base outside the named directory', async () => {
  const project = createProject();
  const settings = await loadSettings({ manifests: [join(project, 'overlay')] });
  const before = await computePoolKey(settings);
  expect(await computePoolKey(settings)).toEqual(before);
  writeFileSync(join(project, 'base/map.yaml'), JSON.stringify(configMap('other')));
  expect((await computePoolKey(settings)).fingerprint).not.toBe(before.fingerprint);
});

test('a dry run lists the built objects, and does not download kubectl', async () => {
  const args = ['create', 'cluster', '--dry-run', '--manifests', join(createProject(), 'overlay')];
  expect((await kubeling(args)).stdout).toContain('ConfigMap/dev-map');
  const env = { KUBELING_CACHE: createScratchDirectory() };
  expect((await kubeling(args, { env, reject: false })).stderr).toContain('Run `kubeling fetch` first');
});
