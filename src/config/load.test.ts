import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import * as fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { loadSettings } from './load.ts';

const directory = mkdtempSync(join(tmpdir(), 'kubeling-config-'));
afterAll(() => rmSync(directory, { recursive: true }));

function write(name: string, text: string | Buffer) {
  writeFileSync(join(directory, name), text);
  return join(directory, name);
}
const load = (text: string | Buffer, rest = {}) => loadSettings({ config: write('cluster.yaml', text), ...rest });
const getErrorText = (text: string | Buffer) =>
  load(text).then(
    () => expect.unreachable(),
    (error) => error.message.replaceAll(`${directory}/`, ''),
  );

const CLEAN = `kubeVersion: "1.30"
nodes: 3
components:
  kube-scheduler:
    extraArgs: { profiling: "false" }
  kube-controller-manager:
    extraArgs: { profiling: "false" }
`;

describe('ordinary YAML yields the same settings as the clean form', () => {
  test.each(
    Object.entries({
      CRLF: CLEAN.replaceAll('\n', '\r\n'),
      'a byte-order mark': `\ufeff${CLEAN}`,
      'UTF-16': Buffer.from(`\ufeff${CLEAN}`, 'utf16le'),
      'document markers': `---\n${CLEAN}---\n`,
      'an unquoted version': CLEAN.replace('"1.30"', '1.30'),
      'a v before the version': CLEAN.replace('"1.30"', 'v1.30'),
      'an unquoted boolean': CLEAN.replaceAll('"false"', 'false'),
      'a section with its lines commented out': `${CLEAN}manifests:\n#  - crds\n`,
      anchors:
        'kubeVersion: 1.30\nnodes: 3\ncomponents:\n  kube-scheduler: &quiet\n    extraArgs: { profiling: false }\n  kube-controller-manager:\n    <<: *quiet\n',
      JSON: '{\n\t"kubeVersion": 1.30, "nodes": 3, "components": {"kube-scheduler": {"extraArgs": {"profiling": false}}, "kube-controller-manager": {"extraArgs": {"profiling": "false"}}}}',
    }),
  )('%s', async (_, text) => {
    const settings = await load(text);
    expect(settings.kubeVersion).toBe('1.30');
    expect(settings).toEqual(await load(CLEAN));
  });
});

test('a number is text wherever a string is expected, and nowhere else', async () => {
  const text = 'name: 7\nkubeVersion: 1.34\ncomponents:\n  env: { kind: scheduler, logLevel: 4 }\n';
  expect(await load(text)).toMatchObject({ name: '7', kubeVersion: '1.34', components: { env: { logLevel: 4 } } });
});

test('an empty file produces the defaults', async () => {
  expect(await load('# nothing yet\n')).toEqual(await loadSettings());
});

test('every error is reported at once, with its line and the nearest name', async () => {
  const text = `name: Dev
runtme: binary
preset: prod
manifests: [missing]
components:
  kube-scheduler: { logLevel: high, extraArg: {} }
  kube-schedular: { logLevel: 2 }
`;
  const message = await getErrorText(text);
  expect(message).toContain('7 errors');
  expect(message).toContain('cluster.yaml:1: name must be 1 to 63 lowercase letters');
  expect(message).toContain('cluster.yaml:2: runtme is not a known field. Did you mean runtime?');
  expect(message).toContain('cluster.yaml:3: preset cannot be "prod". Did you mean production?');
  expect(message).toContain('cluster.yaml:4: manifests[0] names missing, which does not exist.');
  expect(message).toContain('cluster.yaml:6: components.kube-scheduler.logLevel must be a number, not "high".');
  expect(message).toContain('Did you mean extraArgs?');
  expect(message).toMatch(/cluster.yaml:7: components.kube-schedular is not built in.* Did you mean kube-scheduler\?/);
});

test.each([
  ['broken YAML', 'name: a\nnodes: [1\n', /cluster.yaml:\d: .*Fix the YAML/],
  ['a key given twice', 'nodes: 1\nnodes: 2\n', /cluster.yaml:2: .*unique/],
  ['two documents', 'nodes: 1\n---\nnodes: 2\n', /second document/],
  ['a list', '- nodes: 1\n', /must be a map of fields/],
  ['too large a file', `# ${'x'.repeat(1024 * 1024)}`, /larger than the limit of 1 MiB/],
  ['too deep a file', `a: ${'['.repeat(300)}${']'.repeat(300)}`, /maxDepth \(200\)/],
  ['an alias inside its anchor', 'a: &a { b: *a }', /contains itself/],
  ['Latin-1', Buffer.from('# café', 'latin1'), /Save it as UTF-8/],
  ['overlapping subnets', 'networking: { podSubnet: 10.0.0.0/8 }', /overlaps serviceSubnet/],
  ['one port twice', 'components: { etcd: { port: 7000 }, kube-apiserver: { port: 7000 } }', /is also etcd's/],
  ["a scheduler's field on a program", 'components: { mine: { image: a, qps: 5 } }', /needs `kind: scheduler`/],
])('%s is rejected with the reason', async (_, text, reason) => {
  expect(await getErrorText(text)).toMatch(reason);
});

test('a version given as a number is rejected, since 1.30 would be 1.3', async () => {
  await expect(loadSettings({ kubeVersion: 1.3 } as never)).rejects.toThrow(/kubeVersion must be a version .* as text/);
});

test("paths start from the file's directory, and those of options from the working directory", async () => {
  mkdirSync(join(directory, 'crds'), { recursive: true });
  write('scheduler.yaml', 'kind: KubeSchedulerConfiguration\nparallelism: 3\n');
  const settings = await load('manifests: crds\ncomponents: { kube-scheduler: { config: scheduler.yaml } }', {
    kubeconfig: 'mine',
  });
  expect(settings.manifests).toEqual([join(directory, 'crds')]);
  expect(settings.kubeconfig).toBe(resolve('mine'));
  expect(settings.components['kube-scheduler']?.config).toEqual({ kind: 'KubeSchedulerConfiguration', parallelism: 3 });
});

test('options win over the file field by field, and their defaults hide nothing', async () => {
  const gates = fc.dictionary(fc.constantFrom('A', 'B', 'C'), fc.boolean(), { noNullPrototype: true });
  const config = fc.record(
    { preset: fc.constantFrom('fast', 'production'), timeout: fc.integer({ min: 1, max: 99 }), featureGates: gates },
    { requiredKeys: [], noNullPrototype: true },
  );
  const property = fc.property(config, config, async (file, options) => {
    expect(await load(stringify(file), options)).toEqual(
      expect.objectContaining({
        preset: options.preset ?? file.preset ?? 'fast',
        timeout: options.timeout ?? file.timeout ?? 120_000,
        featureGates: { ...file.featureGates, ...options.featureGates },
      }),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

test('any text either loads or is rejected as invalid usage', async () => {
  const pieces = fc.constantFrom(
    'nodes',
    'components',
    'etcd',
    ': ',
    '\n',
    '  ',
    '- ',
    '[',
    ']',
    '{',
    '}',
    '&a ',
    '*a',
    '1',
    'null',
    '---',
    '<<',
    '__proto__',
  );
  const property = fc.property(fc.array(pieces, { maxLength: 14 }), async (parts) => {
    expect(
      await load(parts.join('')).then(
        () => 'UsageError',
        (error) => error.name,
      ),
    ).toBe('UsageError');
  });
  await fc.assert(property, { seed: 2, numRuns: 300 });
});

test('yes and no are booleans only where the schema or a component expects one', async () => {
  write('no.yaml', 'leaderElection: { leaderElect: no }');
  const text = `defaultStorageClass: no
podRules: [{ namespace: no, labels: { on: yes } }]
components: { kube-scheduler: { config: no.yaml }, second: { kind: scheduler, config: { enableProfiling: off } } }`;
  expect(await load(text)).toMatchObject({
    defaultStorageClass: false,
    podRules: [{ namespace: 'no', labels: { on: 'yes' } }],
    components: {
      'kube-scheduler': { config: { leaderElection: { leaderElect: false } } },
      second: { config: { enableProfiling: false } },
    },
  });
});

test("a relative path in extraArgs starts from the config's directory, and must exist", async () => {
  const file = write('enc.yaml', '');
  const render = (path: string) =>
    `components:\n  kube-apiserver:\n    extraArgs: { encryption-provider-config: ${path}, runtime-config: api/all=true }`;
  expect((await load(render('enc.yaml'))).components['kube-apiserver']?.extraArgs).toEqual({
    'encryption-provider-config': file,
    'runtime-config': 'api/all=true',
  });
  expect(await getErrorText(render('./absent.yaml'))).toMatch(
    /cluster.yaml:3: .* names absent.yaml, which does not exist/,
  );
});

test('a serving certificate that no client would accept is refused', async () => {
  expect(await getErrorText('components:\n  kube-apiserver:\n    extraArgs: { tls-cert-file: /own.crt }')).toMatch(
    /cluster.yaml:3: .*tls-cert-file would replace .* Use tls-sni-cert-key/,
  );
});
