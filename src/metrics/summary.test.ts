import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Metrics } from './metrics.ts';
import { parseMetrics } from './parse.ts';
import { MAX_INTERVALS, Timeline } from './recording.ts';
import { ScrapeDeltas } from './scrapes.ts';
import { summarizeScrapes } from './summary.ts';
import { formatSummary } from './terminal.ts';
import * as show from './units.ts';

const scrape = (component: string, text: string, { at = 0, seconds = 10 } = {}) =>
  new Metrics(component, parseMetrics(text), at * 1000, seconds);

const request = (labels: string, count: number, isSlow = false) => `apiserver_request_total{${labels}} ${count}
apiserver_request_duration_seconds_bucket{${labels},le="0.005"} ${isSlow ? 0 : count}
apiserver_request_duration_seconds_bucket{${labels},le="60"} ${isSlow ? 0 : count}
apiserver_request_duration_seconds_bucket{${labels},le="+Inf"} ${count}
apiserver_request_duration_seconds_sum{${labels}} ${count * (isSlow ? 300 : 0.001)}
`;

const apiserver = (requests: string) =>
  scrape('kube-apiserver', `# TYPE apiserver_request_duration_seconds histogram\n${requests}`);

const scheduled = (count: number) =>
  `# TYPE scheduler_schedule_attempts_total counter\nscheduler_schedule_attempts_total{result="scheduled"} ${count}\n`;

test('probes are not counted, and long requests are not timed', () => {
  const { api } = summarizeScrapes([
    apiserver(
      request('verb="GET",resource="pods",code="200"', 18) +
        request('verb="GET",resource="pods",code="404"', 2) +
        request('verb="GET",resource="",subresource="/readyz",code="500"', 900) +
        request('verb="GET",resource="pods",subresource="log",code="200"', 10, true) +
        request('verb="WATCH",resource="pods",code="200"', 50, true),
    ),
  ]);
  expect(api?.all).toMatchObject({
    requests: { total: 80, perSecond: 8 },
    clientErrors: { total: 2 },
    serverErrors: { total: 0 },
  });
  expect(api?.all.latency.toJSON()).toMatchObject({ count: 20, mean: expect.closeTo(0.001, 6) });
  expect(api?.verbs.WATCH?.latency.count).toBe(0);
});

test('every scheduler counts, and the deepest queue comes first', () => {
  const queues = `workqueue_depth{name="idle"} 0
workqueue_depth{name="busy"} 0
workqueue_depth{name="deep"} 3
workqueue_adds_total{name="busy"} 90
`;
  const summary = summarizeScrapes([
    scrape('kube-scheduler', `${scheduled(30)}scheduler_pending_pods{queue="active"} 1`),
    scrape('packer', `${scheduled(20)}scheduler_pending_pods{queue="backoff"} 2\n${queues}`),
  ]);
  expect(summary.scheduling).toMatchObject({ scheduled: { total: 50, perSecond: 5 }, pending: 3 });
  expect(Object.keys(summary.queues)).toEqual(['packer/deep', 'packer/busy']);
});

test('the text names a component that is down, and lets no name steer the terminal', () => {
  const summary = summarizeScrapes([
    { component: 'kube-scheduler', problem: 'not running' },
    scrape('app', 'process_cpu_seconds_total 2.5\nworkqueue_depth{name="\x1b[2J"} 1'),
  ]);
  const text = formatSummary(summary, (_, plain) => plain);
  expect(text).toMatch(/^kube-scheduler +down: not running$/m);
  expect(text).toMatch(/^app +25% +- +-$/m);
  expect(text).toContain('app/\\x1b[2J');
});

test('deltas span an outage, and exclude the earlier counts of a component that is first scraped later', () => {
  const counted = (component: string, count: number, at: number, started = 0) =>
    scrape(component, `${scheduled(count)}process_start_time_seconds ${started}`, { at });
  const down = (component: string) => ({ component, problem: 'no answer' });
  const changes = new ScrapeDeltas([counted('steady', 10, 100), down('old'), down('new')]);
  changes.next([down('steady'), down('old'), down('new')]);
  const last = changes.next([counted('steady', 15, 120), counted('old', 70, 120), counted('new', 3, 120, 110)]);
  expect(last.map((each) => (each as Metrics).sum('scheduler_schedule_attempts_total'))).toEqual([5, 0, 3]);
});

test('a long recording stays bounded, and loses no count, observation or peak', async () => {
  const summaryOf = (count: number) =>
    summarizeScrapes([
      scrape('kube-scheduler', `${scheduled(count)}scheduler_pending_pods ${count}`, { seconds: 1 }),
      apiserver(request('verb="GET",resource="pods",code="200"', count)),
    ]);
  const summaries = Array.from({ length: 10 }, (_, count) => summaryOf(count));
  const counts = fc.array(fc.nat(9), { minLength: 1, maxLength: 5 * MAX_INTERVALS, size: 'max' });
  await fc.assert(
    fc.property(counts, (all) => {
      const timeline = new Timeline(summaryOf(0));
      for (const [index, count] of all.entries()) timeline.add(summaries[count] ?? summaryOf(count), index + 1);
      const { total, intervals } = timeline.finish();
      const sum = all.reduce((a, b) => a + b);
      expect(intervals.length).toBeLessThanOrEqual(MAX_INTERVALS + 1);
      expect(intervals.length).toBeGreaterThanOrEqual(Math.min(all.length, MAX_INTERVALS / 2));
      expect(total.seconds).toBe(all.length);
      expect(total.api?.all.latency.count).toBe(sum);
      expect(total.scheduling).toMatchObject({
        scheduled: { total: sum, perSecond: expect.closeTo(sum / all.length, 6) },
        pending: Math.max(...all),
      });
    }),
    { seed: 8, numRuns: 6 },
  );
});

test('figures read well', () => {
  expect([0, 0.001, 0.256, 12.34, 1234567.8, Number.NaN].map(show.formatNumber)).toEqual(
    '0 <0.01 0.26 12.3 1,234,568 -'.split(' '),
  );
  expect([0, 1536, 255 * 2 ** 20].map(show.formatBytes)).toEqual(['0 B', '1.5 KiB', '255 MiB']);
  expect([0.0004, 0.25, 3].map(show.formatLatency)).toEqual(['0.4 ms', '250 ms', '3 s']);
  expect([4.26, 59.99, 90, 7260].map(show.formatDuration)).toEqual(['4.3 s', '1 min', '1 min 30 s', '2 h 1 min']);
});

test('a quantile outside the buckets is shown as a bound', () => {
  const metrics = apiserver(request('verb="GET"', 9) + request('verb="PUT"', 1, true));
  const histogram = metrics.histogram('apiserver_request_duration_seconds');
  expect([0.5, 0.99].map((q) => show.formatQuantile(histogram, q))).toEqual(['<5 ms', '>60 s']);
});
