import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { type Cluster, createCluster } from 'kubeling';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createScratchDirectory, kubeling, writeConfigFile } from '../support/kubeling.ts';

const PIN = 918273645;
const PASSWORD = 'hunter2hunter2';
const SECRET_VALUES = new RegExp([PIN, PASSWORD, btoa(PASSWORD)].join('|'));
const ESCAPE_SEQUENCE = '\x1b]0;title\x07\x9b2J';
const ESCAPED_SEQUENCE = '\\u001b]0;title\\u0007\\u009b2J';

const buildSecret = (fields: object) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' }, ...fields });

let cluster: Cluster;
beforeAll(async () => {
  const policy = {
    apiVersion: 'audit.k8s.io/v1',
    kind: 'Policy',
    rules: [{ level: 'RequestResponse', resources: [{ resources: ['secrets'] }] }],
  };
  const auditPolicy = join(createScratchDirectory({ 'policy.json': policy }), 'policy.json');
  cluster = await createCluster({ nodes: 0, components: { 'kube-apiserver': { auditPolicy } } });
  await cluster.apply(buildSecret({ stringData: { password: PASSWORD } }));
});
afterAll(() => cluster?.delete());

test.each([
  ['unknown field "bogus"', () => cluster.patch('secret/s', { bogus: 1 })],
  ['patch: Invalid value', () => cluster.patch('secret/s', { stringData: { pin: PIN } }, { type: 'strategic' })],
  ['.stringData.pin: expected string', () => cluster.apply(buildSecret({ stringData: { pin: PIN } }))],
  ['.data.second: expected string', () => cluster.apply(buildSecret({ data: { first: PIN, second: [PASSWORD] } }))],
  ['.stringData: expected map', () => cluster.apply(buildSecret({ stringData: `first line\n${PASSWORD}\n` }))],
])('a rejected Secret write reports "%s" without values', async (expected, write) => {
  const error = await write().catch((error) => error);
  expect(error.message).toContain(expected);
  expect(inspect(error, { depth: null })).not.toMatch(SECRET_VALUES);
});

test('exported logs and audit events contain no Secret value', async () => {
  await expect(cluster.apply(buildSecret({ stringData: { pin: PIN } }))).rejects.toThrow();
  await expect.poll(() => cluster.logs('kube-apiserver')).toContain(`Value:${PIN}`);
  const directory = createScratchDirectory();
  await cluster.exportLogs(directory);
  const readExport = (name: string) => readFileSync(join(directory, name), 'utf8');
  expect(readdirSync(directory).filter((name) => SECRET_VALUES.test(readExport(name)))).toEqual([]);
  expect(readExport('kube-apiserver.log')).toContain('.stringData.pin: expected string, got (redacted)');
  const events = readExport('audit.jsonl')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(events).toContainEqual(expect.objectContaining({ verb: 'patch', requestObject: '(redacted)' }));
});

test('the logs command prints no Secret value, also with --audit and --follow', async () => {
  const args = ['logs', 'kube-apiserver', '--name', cluster.name];
  for (const flags of [[], ['--audit']]) {
    const { stdout } = await kubeling([...args, ...flags]);
    expect(stdout).toContain('(redacted)');
    expect(stdout).not.toMatch(SECRET_VALUES);
  }
  const follower = kubeling([...args, '--audit', '--follow'], { reject: false });
  onTestFinished(() => void follower.kill());
  await cluster.apply(buildSecret({ metadata: { name: 'last' }, stringData: { password: PASSWORD } }));
  // The log's last record, which no line follows.
  for await (const line of follower) {
    expect(line).not.toMatch(SECRET_VALUES);
    if (/ResponseComplete.*secrets\/last/.test(line as string)) return void follower.kill();
  }
  expect.unreachable();
});

test('a diagnosis redacts URL credentials and escapes control characters', async () => {
  await cluster.apply({
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name: 'e' },
    involvedObject: { kind: 'Secret', namespace: 'default', name: 's' },
    type: 'Warning',
    message: `postgres://app:${PASSWORD}@db ${ESCAPE_SEQUENCE}`,
  });
  const diagnosis = await cluster.diagnose();
  rmSync(/^Logs: (.*)/m.exec(diagnosis)[1], { recursive: true });
  expect(diagnosis).toContain(`postgres://(redacted)@db ${ESCAPED_SEQUENCE}`);
});

test('control characters in a config key or an object name are escaped in errors and in --dry-run', async () => {
  const runDryRun = (args: string[]) => kubeling(['create', 'cluster', '--dry-run', ...args], { reject: false });
  const configMap = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: ESCAPE_SEQUENCE } };
  const outputs = [
    (await runDryRun(['--config', writeConfigFile({ [ESCAPE_SEQUENCE]: 1 })])).stderr,
    (await runDryRun(['--manifests', createScratchDirectory({ 'object.json': configMap })])).stdout,
    (await runDryRun(['--extra-args', `kube-scheduler=v=${ESCAPE_SEQUENCE}`])).stdout,
    (await cluster.apply(configMap).catch((error) => error)).message,
  ];
  for (const output of outputs) {
    expect(output).toContain(ESCAPED_SEQUENCE);
    expect(output).not.toMatch(/(?![\t\n])\p{Cc}/u);
  }
});
