import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import type { StoredRule } from '../support/simulation.ts';
import type { Pod } from './objects.ts';
import { compileRule, PodScript } from './script.ts';

const app = { name: 'app', image: 'app:1' };
const proxy = { name: 'proxy', image: 'proxy:1' };

const createScript = (annotations: Record<string, string>, rules: StoredRule[] = []) =>
  new PodScript(
    {
      metadata: { name: 'web', namespace: 'shop', labels: { app: 'web' }, annotations },
      spec: { containers: [app, proxy] },
    } as Pod,
    rules.map(compileRule),
  );

test('later rules override earlier ones, and annotations over both, field by field', () => {
  const script = createScript({ 'kubeling/cpu': '2' }, [
    { outcome: 'fail', logs: 'first', cpu: '1' },
    { namespace: 'shop', labels: { app: 'web' }, outcome: 'oom' },
    { namespace: 'other', outcome: 'ready' },
    { labels: { app: 'web', tier: 'front' }, outcome: 'ready' },
  ]);
  expect(script.getContainerScript(app)).toEqual({ outcome: 'oom', logs: 'first', cpu: '2' });
  expect(script.getUsage()).toEqual({ cpu: 2, memory: 2 ** 20 });
});

test('a rule with an image scripts only the containers that have it', () => {
  const script = createScript({}, [{ logs: 'all' }, { image: 'proxy', outcome: 'crash-loop' }]);
  expect(script.getContainerScript(app)).toEqual({ logs: 'all' });
  expect(script.getContainerScript(proxy)).toEqual({ logs: 'all', outcome: 'crash-loop' });
  expect(script.getContainerScript({ ...proxy, name: 'sidecar' })).toEqual({ outcome: 'crash-loop' });
});

test.each([
  ['app', 'app:1', true],
  ['app:1', 'app:1@sha256:00', true],
  ['app:1', 'app:10', false],
  ['app', 'my-app:1', false],
  ['registry', 'registry:5000/app', false],
  ['*/app', 'registry:5000/app:2', true],
  ['*:bad', 'app:bad', true],
  ['nginx', 'docker.io/library/nginx:1.27', true],
  ['docker.io/library/nginx:1.27', 'nginx:1.27', true],
  ['index.docker.io/bitnami/redis', 'bitnami/redis:7', true],
  ['nginx:latest', 'nginx', true],
  ['docker.io/*', 'nginx', true],
  ['nginx', 'quay.io/nginx:1.27', false],
  ['nginx', 'docker.io/bitnami/nginx', false],
  ['a.p', 'app', false],
  ['ab*ba', 'aba', false],
  ['a*b*c', 'a-c-b', false],
])('the pattern %s on %s: %s', (image, candidate, expected) => {
  expect(compileRule({ image }).matchesImage(candidate)).toBe(expected);
});

test('each invalid annotation is reported', () => {
  const script = createScript({
    'kubeling/outcome': 'crashloop',
    'kubeling/run-time': '5',
    'kubeling/restart-delay': '0',
    'kubeling/exitcode': '3',
    'kubeling/start-delay': '1m30s',
  });
  expect(script.podScript).toEqual({ startDelay: 90_000 });
  expect(script.errors).toEqual([
    expect.stringMatching(/kubeling\/outcome .* one of ready, .*not "crashloop"/),
    expect.stringMatching(/kubeling\/run-time .* a duration/),
    expect.stringMatching(/at least 100ms/),
    expect.stringMatching(/Did you mean kubeling\/exit-code\?/),
  ]);
});

test('any text is either used or reported', async () => {
  const names = ['outcome', 'start-delay', 'run-time', 'restart-delay', 'stop-delay', 'exit-code', 'cpu', 'memory'];
  const text = fc.oneof(fc.string(), fc.stringMatching(/^[0-9.e]{1,5}(ms|s|m|Gi)?$/));
  await fc.assert(
    fc.property(fc.constantFrom(...names), text, (name, value) => {
      const script = createScript({ [`kubeling/${name}`]: value });
      const usage = script.getUsage();
      expect(Object.keys(script.podScript).length + script.errors.length).toBe(1);
      expect(Number.isFinite(usage.cpu + usage.memory)).toBe(true);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('`creates` accumulates over the rules that apply to a container', () => {
  const script = createScript({}, [{ creates: [{ kind: 'A' }] }, { image: 'proxy', creates: [{ kind: 'B' }] }]);
  expect(script.listCreatedObjects(app)).toEqual([{ kind: 'A' }]);
  expect(script.listCreatedObjects(proxy)).toEqual([{ kind: 'A' }, { kind: 'B' }]);
});
