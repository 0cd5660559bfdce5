// Each faulty operator or typo must fail a real vitest run, and the output must name the cause.
import { expect, test } from 'vitest';
import { configMap, deployment } from '../support/objects.ts';
import { runVitestSuite } from '../support/vitest-run.ts';

const CRASH = `node('console.log("up"); setTimeout(() => { console.error("panic: " + "nil map"); process.exit(2); }, 200)')`;
const WEB = JSON.stringify(deployment('web', 3));
const KILL_SCHEDULER = `process.kill((await cluster.components()).find(({ name }) => name === 'kube-scheduler').pid, 'SIGKILL');`;
const PAUSE = 'await new Promise((resolve) => setTimeout(resolve, 1000));';

/** The body of each faulty test, and its expected failure message. */
const FAULTS: Record<string, [string, ...(string | RegExp)[]]> = {
  'an operator crashes, and no assertion notices': [
    `await cluster.spawn(${CRASH}, { ready: 'up' }); ${PAUSE}`,
    'An operator exited unexpectedly',
    'panic: nil map',
  ],
  'an operator crashes during a wait': [
    `await cluster.spawn(${CRASH}, { ready: 'up' }); await cluster.waitFor('configmap/never', undefined, { timeout: '10m' });`,
    /^An operator exited unexpectedly.*exited with code 2.*panic: nil map/s,
  ],
  'an operator crashes during a wait that is expected to reject': [
    `await cluster.spawn(${CRASH}, { ready: 'up' }); await expect(cluster.waitFor('configmap/never')).rejects.toThrow();`,
    'An operator exited unexpectedly',
  ],
  'an operator crashes, and is then disposed of': [
    `await using operator = await cluster.spawn(${CRASH}, { ready: 'up' }); ${PAUSE}`,
    'An operator exited unexpectedly',
  ],
  'an operator crashes before a reset': [
    `await cluster.spawn(${CRASH}, { ready: 'up' }); ${PAUSE} await cluster.reset();`,
    'An operator exited unexpectedly',
  ],
  'a component dies before a reset': [
    `${KILL_SCHEDULER} ${PAUSE} await cluster.reset();`,
    /^kube-scheduler .*unexpectedly/,
  ],
  'a component dies during a wait': [
    `${KILL_SCHEDULER} await cluster.waitFor('configmap/never', undefined, { timeout: '10m' });`,
    /^kube-scheduler .*unexpectedly/,
  ],
  'a component dies, and no assertion notices': [`${KILL_SCHEDULER} ${PAUSE}`, /^kube-scheduler .*unexpectedly/],
  'an upgrade crash-loops': [
    `await cluster.simulate({ image: 'app:2', outcome: 'crash-loop' });
     await cluster.apply(${WEB});
     await cluster.waitForRollout('deployment/web');
     await cluster.patch('deployment/web', { spec: { template: { spec: { containers: [{ name: 'app', image: 'app:2' }] } } } });
     await cluster.waitForRollout('deployment/web', { timeout: '3s' });`,
    'Still waiting because 1 of 3 replicas are updated',
    /Pods that are not ready:\n +default\/web-\S+ Running: container app/,
  ],
  'a pod rule names an image without its registry': [
    `await cluster.simulate({ image: 'nginx', outcome: 'image-pull-error' });
     await cluster.apply(${JSON.stringify(deployment('web', 1, { spec: { containers: [{ name: 'app', image: 'docker.io/library/nginx:1.27' }] } }))});
     await cluster.waitForRollout('deployment/web', { timeout: '3s' });`,
    /container app: (ErrImagePull|ImagePullBackOff)/,
  ],
  'a pod rule has a typo': [
    `await cluster.simulate({ image: 'ap', outcome: 'crash-loop' });
     await cluster.apply(${WEB});
     await cluster.waitForRollout('deployment/web');`,
    'The pod rule for {"image":"ap"} never matched a pod',
  ],
  'an outcome has a typo': [
    `await cluster.apply(${JSON.stringify(deployment('web', 1, { annotations: { 'kubeling/outcome': 'crashloop' } }))});
     await cluster.waitForRollout('deployment/web', { timeout: '3s' });`,
    /InvalidSimulation.*crashloop/,
  ],
  'a metric name has a typo': [
    `expect((await cluster.metrics('kube-apiserver')).sum('apiserver_reqest_total', { code: /^5/ })).toBe(0);`,
    'kube-apiserver has no metric apiserver_reqest_total. Did you mean apiserver_request_total?',
  ],
  'a component restarts between two scrapes': [
    `const before = await cluster.metrics('kube-scheduler'); ${PAUSE}
     await cluster.stopComponent('kube-scheduler');
     await cluster.startComponent('kube-scheduler');
     expect((await cluster.metrics('kube-scheduler')).since(before).sum('scheduler_schedule_attempts_total')).toBe(0);`,
    'kube-scheduler restarted between the two scrapes',
  ],
  'a deletion wait has a typo': [
    `await cluster.apply(${WEB}); await cluster.waitForDeletion('deployment/wbe');`,
    'deployment/wbe has not existed in the namespace default since the last reset',
  ],
  "a deletion wait names the previous test's object": [
    `await cluster.waitForDeletion('deployment/web');`,
    'deployment/web has not existed',
  ],
  'an operator reconciles once where twice is expected': [
    `const operator = await cluster.spawn(node('console.log("reconciled"); setInterval(() => {}, 1000)'));
     await operator.waitForOutput('reconciled');
     await operator.waitForOutput('reconciled', { timeout: 300 });`,
    'Earlier waits consumed the earlier matches',
  ],
};

const CORRECT_TESTS: Record<string, string> = {
  'allowExit accepts an exit': `await cluster.spawn(${CRASH}, { allowExit: true }); ${PAUSE}`,
  'exited() accepts an exit': `const operator = await cluster.spawn(${CRASH}); ${PAUSE} expect(await operator.exited()).toBe(2);`,
  'stopComponent is no crash': `await cluster.stopComponent('kube-scheduler');
    await expect(cluster.waitFor('configmap/never', undefined, { timeout: 600 })).rejects.toThrow('Timed out');`,
  'a counter that has not counted is 0': `
    expect((await cluster.metrics('kube-apiserver')).sum('apiserver_admission_webhook_rejection_count')).toBe(0);`,
  'a real deletion is accepted under any name': `await cluster.apply(${JSON.stringify(configMap('a'))});
    await cluster.remove('configmap/a');
    await cluster.waitForDeletion('cm/a');`,
};

test('faults fail a vitest run with their cause, and their correct counterparts pass', async () => {
  const bodies = [...Object.entries(CORRECT_TESTS), ...Object.entries(FAULTS).map(([name, [body]]) => [name, body])];
  const source = bodies.map(([name, body]) => `test(${JSON.stringify(name)}, async ({ cluster }) => { ${body} });`);
  const { results, exitCode, output } = await runVitestSuite({ 'faults.test.js': source.join('\n') });
  expect(exitCode).toBe(1);
  for (const name of Object.keys(CORRECT_TESTS))
    expect.soft(results[name], name).toMatchObject({ state: 'passed', errors: '' });
  for (const [name, [, ...causes]] of Object.entries(FAULTS)) {
    expect.soft(results[name].state, name).toBe('failed');
    for (const cause of causes) expect.soft(results[name].errors, name).toMatch(cause);
    for (const cause of causes.filter((each) => typeof each === 'string')) expect.soft(output, name).toContain(cause);
  }
});
