import { describe, expect, test } from 'vitest';
import { Histogram } from './histogram.ts';
import { Metrics } from './metrics.ts';
import { parseMetrics } from './parse.ts';

const scrape = (text: string, seconds = 0) => new Metrics('app', parseMetrics(text), seconds * 1000);

const histogram = (name: string, series: Record<string, number[]>) =>
  `# TYPE ${name} histogram\n${Object.entries(series)
    .map(
      ([verb, [fast, medium, all, sum]]) => `${name}_bucket{verb="${verb}",le="1"} ${fast}
${name}_bucket{verb="${verb}",le="2"} ${medium}
${name}_bucket{verb="${verb}",le="+Inf"} ${all}
${name}_sum{verb="${verb}"} ${sum}
${name}_count{verb="${verb}"} ${all}
`,
    )
    .join('')}`;

describe('selection', () => {
  const metrics = scrape(`calls{verb="GET",code="200"} 1
calls{verb="GET",code="404"} 2
calls{verb="PUT",code="409",retry="yes"} 4
${histogram('wait', { GET: [10, 10, 10, 5], PUT: [0, 10, 10, 15] })}`);

  test.each([
    [{}, 7],
    [{ verb: 'GET' }, 3],
    [{ verb: 'GET', code: 404 }, 2],
    [{ code: [200, '409'] }, 5],
    [{ code: /^4/g }, 6],
    [{ code: (code: string) => code > '404' }, 4],
    [{ retry: '' }, 3],
    [{ verb: 'POST' }, 0],
  ])('sums %o', (labels, sum) => {
    expect(metrics.sum('calls', labels)).toBe(sum);
  });

  test('sums by a label, and takes quantiles over the series that match', () => {
    expect(metrics.sumBy('calls', 'verb')).toEqual({ GET: 3, PUT: 4 });
    expect(metrics.quantile(0.75, 'wait')).toBe(1.5);
    expect(metrics.quantile(0.5, 'wait', { verb: 'GET' })).toBe(0.5);
    expect(metrics.histogram('wait').toJSON()).toEqual({ count: 20, mean: 1, p50: 1, p99: 1.98 });
    expect([metrics.has('wait'), metrics.has('wait_count'), metrics.has('calls_count')]).toEqual([true, true, false]);
  });

  test('rejects queries whose result would be a misleading zero', () => {
    expect(() => metrics.sum('calls', { verbs: 'GET' })).toThrow('calls has no label "verbs". It has: verb, code.');
    expect(() => metrics.sum('wait')).toThrow('wait is a histogram');
    expect(() => metrics.quantile(0.5, 'wait_bucket')).toThrow('not a histogram');
    expect(() => metrics.quantile(99, 'wait')).toThrow('pass 0.99');
    expect(() => metrics.writes()).toThrow('Ask kube-apiserver');
  });
});

test('quantiles at the edges are those of Prometheus', () => {
  const buildHistogram = (...counts: number[]) =>
    new Histogram(counts.map((count, index) => [[-1, 2, Infinity][index] ?? 0, count]));
  expect(buildHistogram(0, 0, 0).quantile(0.5)).toBeNaN();
  expect(buildHistogram(1, 2).quantile(0.5)).toBeNaN();
  expect(buildHistogram(1, 1, 10).quantile(0.99)).toBe(2);
  expect(buildHistogram(10, 10, 10).quantile(0.5)).toBe(-1);
  expect(buildHistogram(0, 10, 10).quantile(0.5)).toBe(0.5);
});

describe('since', () => {
  const counters = (lines: string) => `# TYPE calls counter\n${lines}\n`;

  test('counters return their increase, and gauges their current value', () => {
    const before = scrape(`${counters('calls{a="1",b="2"} 5\ncalls{a="gone"} 9')}# TYPE depth gauge\ndepth 8`);
    const after = scrape(`${counters('calls{b="2",a="1"} 7\ncalls{a="new"} 3')}# TYPE depth gauge\ndepth 6`, 4);
    const change = after.since(before);
    expect(change.sumBy('calls', 'a')).toEqual({ 1: 2, new: 3 });
    expect([change.sum('depth'), change.seconds]).toEqual([6, 4]);
    expect(() => before.since(after)).toThrow('after.since(before)');
  });

  test('a summary’s quantiles stay, and its sum may fall', () => {
    const summary = (median: number, sum: number, count: number) =>
      scrape(`# TYPE s summary\ns{quantile="0.5"} ${median}\ns_sum ${sum}\ns_count ${count}`);
    const { samples } = summary(1, 7, 5).since(summary(2, 10, 4));
    expect(samples.map(({ value }) => value)).toEqual([1, -3, 1]);
  });

  test('when one bucket fell, its whole series counts from zero', () => {
    const before = scrape(histogram('wait', { GET: [5, 5, 5, 1], PUT: [1, 1, 1, 1] }));
    const change = scrape(histogram('wait', { GET: [1, 8, 8, 9], PUT: [1, 2, 3, 6] })).since(before);
    expect(change.select('wait_bucket').map(({ value }) => value)).toEqual([1, 8, 8, 0, 1, 2]);
  });

  test('a restart is seen even when the counter has passed its old value', () => {
    const at = (started: number, calls: number, now: number) =>
      scrape(`${counters(`calls ${calls}`)}process_start_time_seconds ${started}`, now);
    expect(
      at(100, 30, 200)
        .since(at(99, 10, 150))
        .sum('calls'),
    ).toBe(20);
    expect(() => at(190, 30, 200).since(at(100, 10, 150))).toThrow('app restarted between the two scrapes');
    const restarted = at(190, 30, 200).since(at(100, 10, 150), { allowRestart: true });
    expect([restarted.sum('calls'), restarted.seconds]).toEqual([30, 10]);
  });
});

test('writes exclude reads, heartbeats, dry runs and reviews, unless they are selected', () => {
  const metrics = scrape(
    [
      'verb="POST",resource="pods"} 1',
      'verb="APPLY",resource="pods",subresource="status"} 2',
      'verb="DELETE",resource="secrets"} 4',
      'verb="GET",resource="pods"} 100',
      'verb="POST",resource="pods",subresource="exec"} 200',
      'verb="PUT",resource="leases"} 300',
      'verb="POST",resource="pods",dry_run="All"} 400',
      'verb="POST",resource="tokenreviews",group="authentication.k8s.io"} 500',
    ]
      .map((rest) => `apiserver_request_total{${rest}\n`)
      .join(''),
  );
  expect([metrics.writes(), metrics.writes({ resource: 'pods' })]).toEqual([7, 3]);
  expect(metrics.writes({ resource: 'leases' })).toBe(300);
});

describe('names that a scrape lacks', () => {
  const TEXT = '# TYPE apiserver_request_total counter\napiserver_request_total{code="200"} 1\n';
  const apiserver = new Metrics('kube-apiserver', parseMetrics(TEXT), 0);

  test('a real metric without samples is empty', () => {
    expect(apiserver.sum('apiserver_admission_webhook_rejection_count')).toBe(0);
    expect(apiserver.sum('apiserver_admission_webhook_admission_duration_seconds_count')).toBe(0);
    expect(apiserver.histogram('apiserver_admission_webhook_admission_duration_seconds').count).toBe(0);
  });

  test.each([
    ['apiserver_reqest_total', 'apiserver_request_total'],
    ['apiserver_request_total_count', 'apiserver_request_total'],
    ['apiserver_admission_webhook_rejections_total', 'apiserver_admission_webhook_re'],
    ['scheduler_pending_pods', ''],
  ])('%s is an error', (name, suggestion) => {
    const message = `kube-apiserver has no metric ${name}. Did you mean ${suggestion}`;
    expect(() => apiserver.sum(name)).toThrow(message);
    expect(() => apiserver.sumBy(name, 'code')).toThrow(message);
    expect(() => apiserver.quantile(0.5, name)).toThrow(message);
    expect(apiserver.has(name)).toBe(false);
  });

  test("for a user's component, only a near miss is an error", () => {
    expect(() => scrape('widgets_total 1').sum('widget_total')).toThrow('Did you mean widgets_total?');
    expect(scrape('widgets_total 1').sum('reconcile_errors_total')).toBe(0);
  });

  test('a metric that the filter of the scrape rejects is an error', () => {
    const partial = new Metrics('kube-apiserver', [], 0, undefined, (name) => name.startsWith('etcd_'));
    expect(() => partial.since(apiserver).sum('apiserver_request_total')).toThrow('was not scraped');
  });
});
