import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { V1Deployment } from '@kubernetes/client-node';
import { execa } from 'execa';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import type { ApiClient } from '../../src/kube/api.ts';
import { createApiClient, listWebhooks } from '../support/admission.ts';
import { getListenAddresses } from '../support/inspect.ts';
import {
  cliPath,
  createScratchDirectory,
  kubeling,
  projectRoot,
  runtimeConfig,
  writeConfigFile,
} from '../support/kubeling.ts';
import { configMap, deployment, namespace } from '../support/objects.ts';

const MANIFESTS = join(projectRoot, 'testdata/admission/operator.yaml');
const OPERATOR = join(projectRoot, 'testdata/admission/operator.mjs');
const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';

let cluster: Cluster;
let api: ApiClient;
beforeAll(async () => {
  cluster = await createCluster({ ...runtimeConfig, name: 'webhooks', manifests: [MANIFESTS] });
  api = createApiClient(cluster);
});
afterEach(() => cluster.reset());
afterAll(() => cluster?.delete());

const listLocalWebhooks = async () => (await listWebhooks(cluster)).filter(({ clientConfig }) => clientConfig.url);
const deny = () => {
  throw new Error('not today');
};

describe('a webhook in a test', () => {
  test.each(['Fail', 'Ignore'] as const)(
    'sees the very next object and none after dispose, under %s',
    async (failurePolicy) => {
      for (let round = 0; round < 200; round++) {
        const handler = round % 2 ? { validate: deny } : { mutate: deny };
        const webhook = await cluster.webhook({ resources: ['configmaps'], failurePolicy, ...handler });
        await expect(api.post(CONFIG_MAPS, configMap('instant'))).rejects.toThrow('denied the request: not today');
        await webhook.dispose();
        await api.post(CONFIG_MAPS, configMap('instant'), { query: { dryRun: 'All' } });
      }
      expect(await listLocalWebhooks()).toEqual([]);
    },
  );

  test('edits objects, in the order of registration, before any is validated', async () => {
    const seen = [];
    await cluster.webhook<V1Deployment>({
      resources: 'deploy',
      operations: ['CREATE'],
      validate: ({ spec }, { operation, userInfo }) => seen.push([spec.replicas, operation, userInfo.groups[0]]),
      async mutate({ metadata, spec }) {
        metadata.annotations = { 'example.com/team': 'grün' };
        metadata.labels = undefined;
        spec.replicas = 2;
        spec.template.spec.containers.unshift({ name: 'proxy', image: 'proxy:1' });
      },
    });
    await cluster.webhook({
      resources: ['Deployment'],
      operations: ['CREATE'],
      mutate: (object) => ({ ...object, spec: { ...object.spec, replicas: object.spec.replicas - 2 } }),
    });
    const [{ metadata, spec }] = await cluster.apply(deployment('web', 7, { labels: { dropped: 'yes' } }));
    expect([metadata.annotations, metadata.labels]).toEqual([{ 'example.com/team': 'grün' }, undefined]);
    expect(spec.template.spec.containers.map(({ name }) => name)).toEqual(['proxy', 'app']);
    expect(seen).toEqual([[0, 'CREATE', 'system:masters']]);
  });

  test('follows its operations, subresources and selectors', async () => {
    const guarded = { labels: { guarded: 'yes' } };
    await cluster.apply([
      namespace('watched', { watched: 'yes' }),
      deployment('web', 0),
      configMap('a', {}, guarded),
      configMap('b'),
    ]);
    const objectSelector = { matchLabels: guarded.labels };
    await cluster.webhook({
      resources: ['cm'],
      operations: ['DELETE'],
      objectSelector,
      validate: (old) => !old.metadata.name,
    });
    await cluster.webhook({ resources: ['deployments/scale'], validate: ({ spec }) => spec.replicas < 5 });
    await cluster.webhook({
      resources: ['secrets'],
      namespaceSelector: { matchLabels: { watched: 'yes' } },
      validate: deny,
    });

    await expect(cluster.remove('configmap/a')).rejects.toThrow('the handler returned false');
    await cluster.remove('configmap/b');
    const scale = api.patch('/apis/apps/v1/namespaces/default/deployments/web/scale', 'merge', {
      spec: { replicas: 5 },
    });
    await expect(scale).rejects.toThrow('denied the request');
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'key' } };
    await cluster.apply(secret);
    await expect(cluster.apply(secret, { namespace: 'watched' })).rejects.toThrow('not today');
  });

  test('that matches everything is shown no canary, and is gone after a reset', async () => {
    const kinds = new Set();
    const handler = ({ kind }) => {
      kinds.add(kind);
      if (kind !== 'Lease') deny();
    };
    await cluster.webhook({ resources: ['*'], mutate: handler, validate: handler });
    const others = await Promise.all([1, 2, 3].map(() => cluster.webhook({ resources: ['secrets'], validate: deny })));
    await Promise.all(others.map((each) => each.dispose()));
    await expect(api.post(CONFIG_MAPS, configMap('a'))).rejects.toThrow('not today');
    expect(kinds).toContain('ConfigMap');
    expect(kinds).not.toContain('CSINode');
    await cluster.reset();
    await api.post(CONFIG_MAPS, configMap('a'));
    expect(await listLocalWebhooks()).toEqual([]);
  });

  test('listens on no address that stands for all interfaces', async () => {
    await cluster.webhook({ resources: ['secrets'], validate: deny });
    const addresses = getListenAddresses(process.pid);
    expect(addresses.length).toBeGreaterThan(0);
    expect(addresses.filter((address) => /^[0.]+:/.test(address))).toEqual([]);
  });

  test('with an error is rejected, and registers nothing', async () => {
    await expect(cluster.webhook({ resources: ['configmap_s'], validate: deny })).rejects.toThrow(
      'Did you mean configmaps?',
    );
    await expect(cluster.webhook({ resources: ['pods'] })).rejects.toThrow('needs a `validate` or a `mutate`');
    await expect(cluster.webhook({ resources: ['pods'], validator: deny } as never)).rejects.toThrow(
      'Did you mean validate?',
    );
    expect(await listLocalWebhooks()).toEqual([]);
  });

  test('keeps no process alive, and is removed when its process exits, or after SIGKILL by a reset', async () => {
    const script = (ending: string) => `
      import { openCluster } from 'kubeling';
      const cluster = await openCluster('webhooks');
      await cluster.webhook({ resources: ['secrets'], validate: () => false });
      ${ending}`;
    const run = (ending: string) =>
      execa(process.execPath, ['--input-type=module', '-e', script(ending)], {
        cwd: projectRoot,
        reject: false,
        timeout: 60_000,
      });
    expect(await run('')).toMatchObject({ exitCode: 0, stderr: '' });
    expect(await listLocalWebhooks()).toEqual([]);
    await run("process.kill(process.pid, 'SIGKILL')");
    expect(await listLocalWebhooks()).not.toEqual([]);
    await cluster.reset();
    expect(await listLocalWebhooks()).toEqual([]);
  });
});

describe("an operator's webhooks", () => {
  const buildLamp = (name: string, spec: object, version = 'v1') => ({
    apiVersion: `example.com/${version}`,
    kind: 'Lamp',
    metadata: { name },
    spec,
  });
  const conversion = async () => (await cluster.get('crd/lamps.example.com')).spec.conversion.webhook.clientConfig;
  const run = (env: Record<string, string>) => cluster.spawn([process.execPath, OPERATOR], { env, ready: 'listening' });

  async function expectAllThree() {
    await cluster.apply(buildLamp('desk', { power: 40 }, 'v2'));
    expect((await cluster.get('lamps.v1.example.com/desk')).spec).toEqual({ watts: 40, colour: 'white' });
    await expect(cluster.apply(buildLamp('flood', { watts: 500 }))).rejects.toThrow('too bright');
  }

  test("convert, default and validate, test after test, in place of the cluster's own manifests", async () => {
    const before = await listWebhooks(cluster);
    for (const _ of ['first', 'second']) {
      const { env, certDir, port } = await cluster.connectWebhooks(MANIFESTS);
      expect(env).toEqual({
        KUBELING_WEBHOOK_HOST: '127.0.0.1',
        KUBELING_WEBHOOK_PORT: `${port}`,
        KUBELING_WEBHOOK_CERT_DIR: certDir,
      });
      expect(statSync(join(certDir, 'tls.key')).mode & 0o777).toBe(0o600);
      await run(env);
      await expectAllThree();
      await cluster.reset();
      expect(existsSync(certDir)).toBe(false);
      expect(await listWebhooks(cluster)).toEqual(before);
      expect((await conversion()).service.name).toBe('webhook-service');
    }
  });

  test('can outlast resets, and leave their objects when disposed of', async () => {
    const certDir = createScratchDirectory();
    const connected = await cluster.connectWebhooks(MANIFESTS, { keepOnReset: true, certDir });
    await cluster.reset();
    await run(connected.env);
    await expectAllThree();
    await connected.dispose();
    expect(await listLocalWebhooks()).toEqual([]);
    expect((await conversion()).url).toBeUndefined();
    expect((await cluster.get('crd/lamps.example.com')).metadata.labels).toBeUndefined();
    expect((await cluster.get('lamps.v1.example.com/desk')).spec.watts).toBe(40);
    expect(existsSync(join(certDir, 'tls.crt'))).toBe(true);
  });

  test('that match everything are connected before the operator runs', async () => {
    const everything = (kind: string) => ({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind,
      metadata: { name: 'a-policy' },
      webhooks: [
        {
          name: 'all.policy.example.com',
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          clientConfig: { service: { namespace: 'system', name: 'policy' } },
          rules: [{ apiGroups: ['*'], apiVersions: ['*'], resources: ['*'], operations: ['CREATE'] }],
        },
      ],
    });
    await cluster.connectWebhooks(['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'].map(everything));
    await expect(api.post(CONFIG_MAPS, configMap('a'))).rejects.toThrow(
      'failed calling webhook "all.policy.example.com"',
    );
  });

  test('must be in the manifests', async () => {
    await expect(cluster.connectWebhooks(configMap('a'))).rejects.toThrow('nothing to connect');
  });

  test('are connected by `kubeling run`', async () => {
    const lamps = join(createScratchDirectory({ 'lamps.json': buildLamp('desk', { power: 40 }, 'v2') }), 'lamps.json');
    const apply = ['apply', '--server-side', '-f', lamps, '-o', 'jsonpath={.spec}'];
    const kubectl = ['sh', '-c', 'node=$1; shift; "$node" "$0" kubectl --name "$KUBELING_CLUSTER" -- "$@"', cliPath];
    const command = [process.execPath, OPERATOR, ...kubectl, process.execPath, ...apply];
    const { stdout } = await kubeling([
      'run',
      '--config',
      writeConfigFile(),
      '--webhooks',
      MANIFESTS,
      '--',
      ...command,
    ]);
    expect(JSON.parse(stdout as string)).toEqual({ power: 40, colour: 'white' });
  });
});
