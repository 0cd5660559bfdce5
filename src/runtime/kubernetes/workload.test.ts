import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { readDocumentedRole } from '../../../scripts/sandbox/host-tenant.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { ComponentSpec } from '../../spec/component.ts';
import { getPublicServiceName, getWorkloadName } from './names.ts';
import { REQUIRED_RULES } from './permissions.ts';
import { buildWorkloadObjects, requireImage } from './workload.ts';

const id = '0123456789ab';
const context = { name: 'dev', id, directory: '', ephemeral: false, host: { imagePullSecrets: ['pull'] } };
const root = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'root', uid: 'u' } };
const spec = (over: Partial<ComponentSpec> = {}): ComponentSpec => ({
  ...{ name: 'web', needs: [], program: { name: 'web', image: 'web:1' }, args: [], env: {} },
  ...{ files: {}, certificates: {}, ports: { main: { defaultPort: 443 } }, ...over },
});
function build(over: Partial<ComponentSpec>, files: Record<string, Buffer> = {}) {
  const { supports, workload } = buildWorkloadObjects(context, root, spec(over), files);
  return { supports: supports as KubeObject[], pod: (workload as KubeObject).spec.template.spec };
}

test('the documented Role is what create checks', () => {
  expect(readDocumentedRole().rules).toEqual(REQUIRED_RULES);
});

test('components of any name get valid and distinct object names', async () => {
  const label = fc.stringMatching(/^[a-z0-9]([-a-z0-9]{0,30}[a-z0-9])?$/, { size: 'max' });
  const property = fc.property(label, label, label, (shared, a, b) => {
    fc.pre(a !== b);
    const names = [shared + a, shared + b].flatMap((name) => [
      getWorkloadName(id, name),
      getPublicServiceName(id, name),
    ]);
    expect(new Set(names).size).toBe(4);
    for (const name of names) expect(name).toMatch(/^[a-z][-a-z0-9]{0,51}[a-z0-9]$/);
  });
  await fc.assert(property, { seed: 1 });
});

test('files whose names differ only in signs stay apart, and a bundle travels outside the Secret', () => {
  const files = { 'a/b': Buffer.from('1'), 'a b': Buffer.from('2'), 'main.mjs': Buffer.from('3') };
  const { supports, pod } = build({ files: { 'main.mjs': { bundle: 'main.mjs' } } }, files);
  const [{ secret }, { configMap }] = pod.volumes[0].projected.sources;
  const read = (data: Record<string, string>, items: { key: string; path: string }[]) =>
    Object.fromEntries(items.map(({ key, path }) => [path, atob(data[key] ?? '')]));
  expect(read(supports[0]?.data, secret.items)).toEqual({ 'a/b': '1', 'a b': '2' });
  expect(read(supports[1]?.binaryData, configMap.items)).toEqual({ 'main.mjs': '3' });
});

test('files past 1 MiB are rejected by name', () => {
  expect(() => build({}, { small: Buffer.alloc(2), big: Buffer.alloc(2 ** 20) })).toThrow(/1 MiB[\s\S]*big/);
});

test('the kubelet is kept from expanding arguments and variables', () => {
  const [container] = build({ args: ['$(HOME) $$'], env: { A: '$(B)' } }).pod.containers;
  expect(container).toMatchObject({ args: ['$$(HOME) $$$$'], env: [{ name: 'A', value: '$$(B)' }] });
});

test('scheduling settings and pull secrets reach the pod', () => {
  const scheduling = { nodeSelector: { disk: 'ssd' }, tolerations: [{ operator: 'Exists' }] };
  const resources = { limits: { memory: '1Gi' } };
  expect(build({ workload: { ...scheduling, resources } }).pod).toMatchObject({
    ...scheduling,
    imagePullSecrets: [{ name: 'pull' }],
    containers: [{ resources, imagePullPolicy: 'IfNotPresent' }],
  });
});

test.each<[Partial<ComponentSpec>, string]>([
  [{ program: { name: 'web', image: 'web:1', binary: '/bin/web' } }, '/bin/web'],
  [{ program: { name: 'web' } }, 'no image'],
  [{ mounts: [{ hostPath: '/src', mountPath: '/src', readOnly: true }] }, '/src'],
])('a local-only setting is rejected: %j', (over, words) => {
  expect(() => requireImage(spec(over))).toThrow(words);
});
