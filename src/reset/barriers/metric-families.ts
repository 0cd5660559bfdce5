// Reads counts from a component's metrics in Prometheus' protobuf format (io.prometheus.client.MetricFamily). A scrape in
// that format takes half the CPU time of one in text, and every reset needs two.
import type { ControlPlane } from '../../cluster/control-plane.ts';
import { bytes, defineMessage, double, optional, repeated, splitMessages, string, uint } from '../../etcd/protobuf.ts';
import type { Endpoint } from '../../spec/component.ts';

const PROTOBUF_METRICS_TYPE =
  'application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited';

/** The value of a counter or a gauge, or the sample count of a histogram. */
export interface MetricSample {
  labels: Record<string, string | undefined>;
  value: number;
}

/** Returns the samples of the family with this name, or none if the component has no such family. */
export type SampleSelector = (name: string) => MetricSample[];

const Value = optional(defineMessage({ value: [1, double] }));
const Metric = defineMessage({
  labels: [1, repeated(defineMessage({ name: [1, string], value: [2, string] }))],
  gauge: [2, Value],
  counter: [3, Value],
  histogram: [7, defineMessage({ sampleCount: [1, uint] })],
});
const FamilyName = defineMessage({ name: [1, string] });
const FamilyMetrics = defineMessage({ metrics: [4, repeated(bytes)] });

function decodeSample(message: Buffer): MetricSample {
  const { labels, gauge, counter, histogram } = Metric.decode(message);
  return {
    labels: Object.fromEntries(labels.map(({ name, value }) => [name, value])),
    value: (gauge ?? counter)?.value ?? histogram.sampleCount,
  };
}

/** Scrapes a component. Only the selected families are decoded. Returns the HTTP status if it is not 200. */
export async function fetchMetricSamples(
  controlPlane: ControlPlane,
  component: string,
  endpoint: Endpoint,
  signal: AbortSignal,
): Promise<SampleSelector | number> {
  const client = await controlPlane.connect(component, endpoint);
  const { status, body } = await client.send('GET', endpoint.path, {
    headers: { accept: PROTOBUF_METRICS_TYPE },
    signal,
  });
  if (status !== 200) return status;
  const families = new Map(splitMessages(body).map((family) => [FamilyName.decode(family).name, family]));
  return (name) => FamilyMetrics.decode(families.get(name) ?? Buffer.alloc(0)).metrics.map(decodeSample);
}
