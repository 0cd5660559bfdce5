import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { type Cluster, createCluster, type Metrics } from 'kubeling';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { launchBrowser } from '../support/browser.ts';
import { cliPath, createScratchDirectory, kubeling } from '../support/kubeling.ts';
import { configMap, deployment, pod } from '../support/objects.ts';

const name = 'measured';
const POLL_OPTIONS = { timeout: 60_000 };
const ATTEMPTS = 'scheduler_schedule_attempts_total';
const MARKUP = '</script><img src=x onerror=alert(1)>&amp;"|';
const EXPOSED = `# TYPE workqueue_depth gauge
workqueue_depth{name=${JSON.stringify(MARKUP)}} 700
# TYPE odd gauge
odd{kind="nan"} NaN
odd{kind="infinite"} +Inf
`;
const SERVER = `const { KUBELING_HOST, KUBELING_PORT } = process.env;
require('http').createServer((_, response) => response.end(require('fs').readFileSync(process.argv[1])))
  .listen(KUBELING_PORT, KUBELING_HOST);`;

let cluster: Cluster;
let exposedFile: string;

beforeAll(async () => {
  exposedFile = join(createScratchDirectory({ exposed: EXPOSED }), 'exposed');
  const app = { binary: process.execPath, args: ['-e', SERVER, exposedFile], probe: '/', metrics: '/metrics' };
  cluster = await createCluster({ name, runtime: 'binary', nodes: 2, components: { app } });
});
afterAll(() => cluster?.delete());

const metrics = (...args: string[]) => kubeling(['metrics', '--name', name, ...args], { reject: false });
const record = (...args: string[]) => kubeling(['metrics', 'record', '--name', name, ...args], { reject: false });
const json = async (...args: string[]) => JSON.parse((await metrics(...args, '-o', 'json')).stdout as string);
const countScheduled = (scrape: Metrics) => scrape.sum(ATTEMPTS, { result: 'scheduled' });
const countScheduledSince = async (before: Metrics, options = {}) =>
  countScheduled((await cluster.metrics('kube-scheduler')).since(before, options));
const readJson = (file: string) => JSON.parse(readFileSync(file, 'utf8'));
const iterateLines = (input: NodeJS.ReadableStream) => createInterface({ input })[Symbol.asyncIterator]();

describe('scheduling 100 pods', () => {
  let directory: string;
  const countInCli = async () => {
    const [summary, samples] = await Promise.all([json(), json('kube-scheduler', '--match', `^${ATTEMPTS}$`)]);
    return [summary.scheduling.scheduled.total, samples.find(({ labels }) => labels.result === 'scheduled').value];
  };

  test('raises the count by exactly 100 in the library, the command line and the recording', async () => {
    await cluster.apply([pod('earlier'), pod('homeless', { spec: { nodeSelector: { no: 'such' } } })]);
    await cluster.waitFor('pod/earlier', ({ status }) => status?.phase === 'Running');
    await expect.poll(async () => countScheduled(await cluster.metrics('kube-scheduler')), POLL_OPTIONS).toBe(1);
    const before = await cluster.metrics('kube-scheduler');
    expect(await countInCli()).toEqual([1, 1]);

    directory = createScratchDirectory({ 'load.json': deployment('load', 100) });
    const load = `kubectl() { "$0" "${cliPath}" kubectl --name ${name} -- "$@"; }
      kubectl apply -f "$1/load.json" && kubectl rollout status deployment/load`;
    const outs = ['--out', join(directory, 'report.html'), '--out', join(directory, 'data.json')];
    const { exitCode } = await record(...outs, '--interval=200ms', '--', 'sh', '-c', load, process.execPath, directory);

    expect(exitCode).toBe(0);
    expect(await countScheduledSince(before)).toBe(100);
    expect(await countInCli()).toEqual([101, 101]);
    const { version, total, intervals } = readJson(join(directory, 'data.json'));
    expect(version).toBe(1);
    expect(total.scheduling).toMatchObject({ scheduled: { total: 100 }, podLatency: { count: 100 } });
    expect(intervals.reduce((sum, { scheduling }) => sum + scheduling.scheduled.total, 0)).toBe(100);
    expect(intervals.at(-1)).toMatchObject({ pods: { Running: 101, Pending: 0 } });
    expect(intervals.at(-1).scheduling.pending).toBeGreaterThanOrEqual(1);
  });

  test('and in the page, which loads nothing, keeps labels as text and fits a phone', async () => {
    await using browser = await launchBrowser();
    const page = await browser.newPage({ offline: true });
    const url = pathToFileURL(join(directory, 'report.html')).href;
    const events: string[] = [];
    page.on('request', (request) => events.push(request.url()));
    page.on('console', (message) => events.push(message.text()));
    page.on('pageerror', (error) => events.push(error.message));
    await page.goto(url);

    expect(await page.locator('dl div', { hasText: 'Pods scheduled' }).locator('b').textContent()).toBe('100');
    const chart = (title: string) => page.locator('figure', { has: page.getByRole('heading', { name: title }) });
    for (const title of ['Pods by phase', 'Request throughput', 'Request latency', 'Queue depth', 'CPU', 'Memory']) {
      const drawn = await chart(title).locator('path').last().boundingBox();
      expect(drawn?.width, title).toBeGreaterThan(10);
    }
    expect(await chart('Queue depth').locator('li span').first().textContent()).toBe(`app/${MARKUP}`);
    expect(await page.locator('img').count()).toBe(0);

    const running = chart('Pods by phase').locator('li', { hasText: 'Running' }).locator('b');
    expect(await running.textContent()).toBe('101');
    await chart('Pods by phase')
      .locator('.plot')
      .hover({ position: { x: 0, y: 50 } });
    expect(await running.textContent()).toBe('1');

    await page.setViewportSize({ width: 360, height: 700 });
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
    expect(events).toEqual([url]);
  });
});

test('writes are counted exactly', async () => {
  const before = await cluster.metrics('kube-apiserver');
  await cluster.apply(['a', 'b', 'c'].map((each) => configMap(each)));
  await cluster.get('configmap/a');
  const change = (await cluster.metrics('kube-apiserver')).since(before);
  expect(change.writes({ resource: 'configmaps' })).toBe(3);
  expect(change.writes()).toBeLessThan(20);
});

test('the summary reads as tables', async () => {
  const { stdout } = await metrics();
  expect(stdout).toMatch(/^kube-apiserver +[\d.]+% +\d+ MiB +\d/m);
  expect(stdout).toMatch(/^POST +[\d,]+ +[\d.]+\/s +\d+ +\d+ +[\d.]+ m?s/m);
  expect(stdout).toMatch(/^size +[\d.]+ [KM]iB$/m);
  expect(stdout).not.toContain('\x1b');
});

test('lists the samples of a component of the user’s own in each format', async () => {
  const [raw, matched, table, samples] = await Promise.all([
    metrics('app', '-o', 'prometheus'),
    metrics('-o', 'prometheus', '--match', '^odd$'),
    metrics('app', '--match', 'odd'),
    json('app', '--match', 'odd'),
  ]);
  expect(`${raw.stdout}\n`).toBe(EXPOSED);
  expect(matched.stdout).toBe('# TYPE odd gauge\nodd{job="app",kind="nan"} NaN\nodd{job="app",kind="infinite"} +Inf');
  expect(table.stdout).toBe('VALUE  SERIES\n  NaN  odd{kind="nan"}\n +Inf  odd{kind="infinite"}');
  expect(samples[1]).toEqual({
    component: 'app',
    name: 'odd',
    type: 'gauge',
    labels: { kind: 'infinite' },
    value: '+Inf',
  });
});

test('a response that is not metrics is reported with its line', async ({ onTestFinished }) => {
  writeFileSync(exposedFile, '<html>');
  onTestFinished(() => writeFileSync(exposedFile, EXPOSED));
  await expect(cluster.metrics('app')).rejects.toThrow('app: line 1 is not in the Prometheus text format');
});

test('--watch prints each change once', async () => {
  const watching = metrics('--watch', '--interval=200ms', '-o', 'json');
  const lines = iterateLines(watching.stdout);
  const next = async () => JSON.parse((await lines.next()).value).scheduling.scheduled.total;
  expect(await next()).toBe(0);
  await cluster.apply(pod('watched'));
  await expect.poll(next, { ...POLL_OPTIONS, interval: 0 }).toBe(1);
  expect(await next()).toBe(0);
  watching.kill('SIGINT');
  expect((await watching).exitCode).toBe(0);
});

test('invalid usage is rejected, and no command runs', async () => {
  const directory = createScratchDirectory();
  const touch = ['--', 'touch', join(directory, 'ran')];
  const refusals = await Promise.all([
    metrics('kube-schedular'),
    metrics('etcd', '--match', '('),
    metrics('--watch', '--interval', '5'),
    record('--out', join(directory, 'missing/report.html'), ...touch),
    record('--out', join(directory, 'report.html'), '--out', join(directory, 'report.pdf'), ...touch),
  ]);
  expect(refusals.map(({ exitCode, stderr }) => [exitCode, stderr])).toEqual(
    [
      'Did you mean kube-scheduler?',
      'regular expression',
      '--interval must be',
      'missing/report.html',
      'must end in .html',
    ].map((words) => [2, expect.stringContaining(words)]),
  );
  expect(['ran', 'report.html'].filter((file) => existsSync(join(directory, file)))).toEqual([]);
});

describe('a recording is written', () => {
  test('when its command fails, which gets the cluster’s kubeconfig and sets the exit code', async () => {
    const out = join(createScratchDirectory(), 'data.json');
    const { exitCode, stdout } = await record('--out', out, '--', 'sh', '-c', 'echo "$KUBECONFIG"; exit 7');
    expect([exitCode, stdout, readJson(out).exitCode]).toEqual([7, cluster.kubeconfigPath, 7]);
  });

  test('after Ctrl-C', async () => {
    const out = join(createScratchDirectory(), 'data.json');
    const recording = record('--out', out);
    expect((await iterateLines(recording.stderr).next()).value).toContain('until Ctrl-C');
    recording.kill('SIGINT');
    expect((await recording).exitCode).toBe(0);
    expect(readJson(out).total.components.etcd.memoryBytes).toBeGreaterThan(0);
  });

  test('when a signal ends its command', async () => {
    const out = join(createScratchDirectory(), 'data.json');
    const recording = record('--out', out, '--', 'sh', '-c', 'echo started; exec sleep 600');
    await iterateLines(recording.stdout).next();
    recording.kill('SIGTERM');
    expect([(await recording).exitCode, readJson(out).exitCode]).toEqual([143, 143]);
  });
});

test('a component that is down is named beside the others, and counts from zero when it is back', async () => {
  const before = await cluster.metrics('kube-scheduler');
  await kubeling(['stop', 'component', 'kube-scheduler', '--name', name]);

  const [summary, samples] = await Promise.all([metrics(), metrics('--match', '^process_cpu_seconds_total$')]);
  expect(summary.stdout).toMatch(/^kube-scheduler +down: not running$/m);
  expect(summary.stdout).toMatch(/^etcd +[\d.]+%/m);
  expect(samples.stdout).toMatch(/^etcd +[\d.]+ +process_cpu_seconds_total$/m);
  expect([summary.exitCode, samples.exitCode]).toEqual([0, 1]);
  expect(samples.stderr).toContain('kube-scheduler: not running');
  await expect(cluster.metrics('kube-scheduler')).rejects.toThrow('kube-scheduler: not running');

  await kubeling(['start', 'component', 'kube-scheduler', '--name', name]);
  await cluster.apply(pod('later'));
  await expect.poll(() => countScheduledSince(before, { allowRestart: true }), POLL_OPTIONS).toBe(1);
});

test('a recording marks resets, restarts and node failures, and says when a component was down', async () => {
  const directory = createScratchDirectory();
  const script = `"$0" reset; "$0" fail node node-1; "$0" recover node node-1
    "$0" stop component kube-scheduler; sleep 1.5; "$0" start component kube-scheduler`;
  const outs = ['--out', join(directory, 'report.html'), '--out', join(directory, 'data.json')];
  expect((await record(...outs, '--interval=300ms', '--', 'sh', '-ec', script, cliPath)).exitCode).toBe(0);

  const { events, outages, total } = readJson(join(directory, 'data.json'));
  const resetIndex = events.findIndex(({ type }) => type === 'reset');
  expect(
    events.slice(resetIndex).filter(({ type, subject }) => type !== 'restart' || subject === 'kube-scheduler'),
  ).toMatchObject([
    { type: 'reset' },
    { type: 'node-failure', subject: 'node-1' },
    { type: 'node-recovery', subject: 'node-1' },
    { type: 'restart', subject: 'kube-scheduler' },
  ]);
  const outage = outages.findLast(({ component }) => component === 'kube-scheduler');
  expect(outage.start).toBeGreaterThan(events[resetIndex].at);
  expect(outage.end).toBeLessThanOrEqual(total.seconds);

  await using browser = await launchBrowser();
  const page = await browser.newPage();
  await page.goto(pathToFileURL(join(directory, 'report.html')).href);
  expect(await page.locator('header').innerText()).toMatch(
    /kube-scheduler was down from .* to .*Node failure: node-1 at/s,
  );
  for (const type of ['reset', 'restart', 'node-failure'])
    expect(await page.locator('.plot').first().locator(`mark.${type}`).first().isVisible()).toBe(true);
});
