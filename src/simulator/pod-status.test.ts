import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { findCondition, isFinished, listContainerStatuses } from '../kube/status.ts';
import { OUTCOMES, type StoredRule } from '../support/simulation.ts';
import { Clock } from './clock.ts';
import type { Pod } from './objects.ts';
import { computeNextStatus, hasStatusChanged } from './pod-status.ts';
import { compileRule, PodScript } from './script.ts';

const START = Date.parse('2030-01-01T00:00:00Z');
const init = { name: 'migrate', image: 'migrate:1' };
const sidecar = { name: 'proxy', image: 'proxy:1', restartPolicy: 'Always' };

/** A pod that is synced at chosen times. */
class PodFixture {
  pod: Pod;
  rules: StoredRule[];
  /** In seconds from the start. */
  nextSyncTime: number | undefined;
  writeCount = 0;

  constructor(rules: StoredRule | StoredRule[], spec: Partial<Pod['spec']> = {}) {
    this.rules = [rules].flat();
    this.pod = {
      metadata: { name: 'web', generation: 1 },
      spec: { nodeName: 'node-0', restartPolicy: 'Always', containers: [{ name: 'app', image: 'app:1' }], ...spec },
      status: { phase: 'Pending' },
    };
  }

  syncAt(seconds: number): this {
    const clock = new Clock(START + seconds * 1000);
    const script = new PodScript(this.pod, this.rules.map(compileRule));
    const status = computeNextStatus({
      pod: this.pod,
      node: { name: 'node-0', labels: {} },
      lookup: () => undefined,
      minorVersion: 34,
      csiDrivers: new Set(),
      script,
      scriptError: script.errors[0],
      clock,
      hostIPs: ['198.18.0.2'],
      getPodIPs: () => ['10.128.0.2'],
      attachVolumes: () => [],
      checkResize: () => undefined,
      events: [],
    });
    this.nextSyncTime = clock.nextSyncTime && (clock.nextSyncTime - START) / 1000;
    if (hasStatusChanged(this.pod.status, status)) {
      this.writeCount++;
      this.pod.status = JSON.parse(JSON.stringify(status));
    }
    return this;
  }

  get app() {
    return this.pod.status.containerStatuses[0];
  }

  /** Such as `Running, Ready False ContainersNotReady, CrashLoopBackOff`. */
  get summary(): string {
    const { status, reason = '' } = findCondition(this.pod.status, 'Ready');
    const { waiting, terminated } = this.app.state;
    const state = waiting?.reason ?? (terminated ? `${terminated.reason} ${terminated.exitCode}` : 'running');
    return [this.pod.status.phase, `Ready ${status} ${reason}`.trim(), state].join(', ');
  }
}

test.each<[StoredRule, string, string]>([
  [{}, 'Always', 'Running, Ready True, running'],
  [{ outcome: 'never-ready' }, 'Always', 'Running, Ready False ContainersNotReady, running'],
  [{ outcome: 'succeed' }, 'OnFailure', 'Succeeded, Ready False PodCompleted, Completed 0'],
  [{ outcome: 'succeed' }, 'Always', 'Running, Ready False ContainersNotReady, CrashLoopBackOff'],
  [{ outcome: 'fail' }, 'Never', 'Failed, Ready False PodFailed, Error 1'],
  [{ exitCode: 42 }, 'Never', 'Failed, Ready False PodFailed, Error 42'],
  [{ outcome: 'fail' }, 'OnFailure', 'Running, Ready False ContainersNotReady, CrashLoopBackOff'],
  [{ outcome: 'oom' }, 'Never', 'Failed, Ready False PodFailed, OOMKilled 137'],
  [{ outcome: 'crash-loop', runTime: 5000 }, 'Always', 'Running, Ready False ContainersNotReady, running'],
  [{ outcome: 'image-pull-error' }, 'Always', 'Pending, Ready False ContainersNotReady, ErrImagePull'],
  [{ startDelay: 5000 }, 'Always', 'Pending, Ready False ContainersNotReady, ContainerCreating'],
])('%j under restartPolicy %s is %s', (rule, restartPolicy, expected) => {
  expect(new PodFixture(rule, { restartPolicy }).syncAt(0).summary).toBe(expected);
});

test('a crash loop restarts at once, then after 10 s, doubling up to 5 minutes', () => {
  const fixture = new PodFixture({ outcome: 'crash-loop' }).syncAt(0);
  const delays = [];
  for (let now = 0; delays.length < 7; now = fixture.nextSyncTime, fixture.syncAt(now))
    delays.push(fixture.nextSyncTime - now);
  expect(delays).toEqual([10, 20, 40, 80, 160, 300, 300]);
  expect(fixture.app).toMatchObject({ restartCount: 8, lastState: { terminated: { exitCode: 1 } } });
});

test('the back-off is skipped after a long run, and when the script is fixed', () => {
  const slow = new PodFixture({ outcome: 'oom', runTime: 600_000 }).syncAt(0).syncAt(600).syncAt(1200);
  expect([slow.summary, slow.app.restartCount]).toEqual(['Running, Ready True, running', 2]);

  const fixed = new PodFixture({ outcome: 'crash-loop' }).syncAt(0);
  fixed.rules = [];
  expect(fixed.syncAt(1).summary).toBe('Running, Ready True, running');
});

test('a start delay and a run time follow each other', () => {
  const fixture = new PodFixture({ startDelay: 2000, runTime: 3000 }, { restartPolicy: 'Never' }).syncAt(0);
  expect(fixture.syncAt(fixture.nextSyncTime).summary).toBe('Running, Ready True, running');
  expect(fixture.nextSyncTime).toBe(5);
  expect(fixture.syncAt(5).pod.status.phase).toBe('Succeeded');
});

test('a failed pull backs off, and a new image restarts a container', () => {
  const fixture = new PodFixture({ image: '*:bad', outcome: 'image-pull-error' }).syncAt(0);
  fixture.pod.spec.containers[0].image = 'app:bad';
  expect(fixture.syncAt(5).summary).toBe('Running, Ready False ContainersNotReady, ImagePullBackOff');
  fixture.pod.spec.containers[0].image = 'app:2';
  expect(fixture.syncAt(6).app).toMatchObject({ image: 'app:2', ready: true, restartCount: 1 });
});

test('init containers run in order, and a failing one blocks the rest', () => {
  const spec = { initContainers: [init, sidecar] };
  const slow = new PodFixture({ image: 'migrate', runTime: 1000 }, spec).syncAt(0);
  expect(slow.summary).toBe('Pending, Ready False ContainersNotReady, PodInitializing');
  expect(findCondition(slow.pod.status, 'Initialized').message).toBe(
    'containers with incomplete status: [migrate proxy]',
  );
  expect(slow.syncAt(1).summary).toBe('Running, Ready True, running');

  const failing = { image: 'migrate', outcome: 'fail' } as const;
  const looping = new PodFixture(failing, spec).syncAt(0).pod.status;
  expect([looping.phase, looping.initContainerStatuses[0].state.waiting.reason]).toEqual([
    'Pending',
    'CrashLoopBackOff',
  ]);
  expect(new PodFixture(failing, { ...spec, restartPolicy: 'Never' }).syncAt(0).summary).toBe(
    'Failed, Ready False PodFailed, PodInitializing',
  );
});

test('a sidecar counts for readiness, but not for the final phase', () => {
  const crashing = { image: 'proxy', outcome: 'fail', runTime: 1000 } as const;
  const rules = [{ runTime: 5000 }, crashing];
  const fixture = new PodFixture(rules, { initContainers: [sidecar], restartPolicy: 'Never' })
    .syncAt(0)
    .syncAt(1)
    .syncAt(2);
  expect(fixture.summary).toBe('Running, Ready False ContainersNotReady, running');
  expect(fixture.syncAt(5).pod.status.phase).toBe('Succeeded');
});

test('a deadline fails the pod', () => {
  const fixture = new PodFixture({}, { activeDeadlineSeconds: 30 }).syncAt(0);
  expect(fixture.nextSyncTime).toBe(30);
  expect(fixture.syncAt(30).summary).toBe('Failed, Ready False PodFailed, Completed 0');
  expect(fixture.pod.status.reason).toBe('DeadlineExceeded');
});

test('a task that is deleted while it runs has not succeeded', () => {
  const fixture = new PodFixture({ runTime: 60_000 }, { restartPolicy: 'Never' }).syncAt(0);
  fixture.pod.metadata.deletionTimestamp = '2030-01-01T00:00:31Z';
  expect(fixture.syncAt(1).summary).toBe('Failed, Ready False PodFailed, Error 143');
});

test('the time of the last write restores the fraction that the apiserver cut off', () => {
  const clock = new Clock(START + 1200, START + 900);
  expect(clock.hasElapsed('2030-01-01T00:00:00Z', 500)).toBe(false);
  expect(clock.nextSyncTime).toBe(START + 1400);
});

test('whatever the script, a second sync at the same time writes nothing, and the next sync is in the future', async () => {
  const time = fc.constantFrom(0, 100, 1500, 700_000);
  const rule = fc.record(
    {
      image: fc.constantFrom('app', 'migrate', 'proxy'),
      outcome: fc.constantFrom(...OUTCOMES),
      startDelay: time,
      runTime: time,
      restartDelay: fc.constantFrom(100, 5000),
      exitCode: fc.constantFrom(0, 3),
    },
    { requiredKeys: [] },
  );
  const policy = fc.constantFrom('Always', 'OnFailure', 'Never');
  await fc.assert(
    fc.property(fc.array(rule, { maxLength: 3 }), policy, fc.boolean(), (rules, restartPolicy, hasInit) => {
      const fixture = new PodFixture(rules, { restartPolicy, initContainers: hasInit ? [sidecar, init] : undefined });
      for (let now = 0, syncCount = 0; now !== undefined && syncCount < 6; syncCount++, now = fixture.nextSyncTime) {
        now = Math.ceil(now);
        const { writeCount } = fixture.syncAt(now);
        if (isFinished(fixture.pod.status)) return;
        expect(fixture.syncAt(now).writeCount).toBe(writeCount);
        expect(fixture.nextSyncTime ?? Number.POSITIVE_INFINITY).toBeGreaterThan(now);
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('an invalid annotation blocks a new container, and makes a running one unready', () => {
  const annotations = { 'kubeling/outcome': 'crashloop' };
  const [pending, running] = [new PodFixture({}), new PodFixture({}).syncAt(0)];
  for (const { pod } of [pending, running]) pod.metadata.annotations = annotations;
  expect(pending.syncAt(1).summary).toBe('Pending, Ready False ContainersNotReady, InvalidSimulation');
  expect(running.syncAt(1).summary).toBe('Running, Ready False ContainersNotReady, running');
});

test('kubeletChecks: false starts a pod that a kubelet would not', () => {
  const containers = [{ name: 'app', image: 'App:', envFrom: [{ secretRef: { name: 'absent' } }] }];
  expect(new PodFixture({}, { containers }).syncAt(0).app.state.waiting.reason).toBe('InvalidImageName');
  expect(new PodFixture({ kubeletChecks: false }, { containers }).syncAt(0).summary).toBe(
    'Running, Ready True, running',
  );
});

test('RestartAllContainers restarts every container, from the first init container', () => {
  const restartPolicyRules = [{ action: 'RestartAllContainers', exitCodes: { operator: 'In', values: [88] } }];
  const watcher = { name: 'watcher', image: 'watcher:1', restartPolicy: 'Never', restartPolicyRules };
  const fixture = new PodFixture(
    [
      { image: 'watcher', exitCode: 88, runTime: 10_000 },
      { image: 'migrate', runTime: 2000 },
    ],
    { restartPolicy: 'Never', initContainers: [init], containers: [{ name: 'app', image: 'app:1' }, watcher] },
  );
  const listRestartCounts = () => listContainerStatuses(fixture.pod.status).map(({ restartCount }) => restartCount);
  expect(fixture.syncAt(0).syncAt(3).summary).toBe('Running, Ready True, running');
  expect(fixture.syncAt(14).summary).toBe('Running, Ready False ContainersNotReady, RestartingAllContainers');
  expect(fixture.syncAt(14).pod.status.initContainerStatuses[0].state.running).toBeDefined();
  expect(fixture.app.state.waiting.reason).toBe('RestartingAllContainers');
  expect(fixture.syncAt(17).summary).toBe('Running, Ready True, running');
  expect(listRestartCounts()).toEqual([1, 1, 1]);
});
