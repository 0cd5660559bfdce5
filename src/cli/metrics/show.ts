import type { Cluster } from '../../library/cluster.ts';
import { type ShowOptions, showMetrics, watchMetrics } from '../../library/metrics/show.ts';
import { getInterruptSignal } from '../interrupt.ts';
import { parseInterval } from './interval.ts';
import { applyStyle, createLiveScreen } from './screen.ts';

interface MetricsFlags extends Omit<ShowOptions, 'applyStyle'> {
  watch?: boolean;
  interval: string;
}

export async function printMetrics(cluster: Cluster, flags: MetricsFlags): Promise<void> {
  const options = { ...flags, applyStyle };
  if (!flags.watch) return showMetrics(cluster, options, (text) => process.stdout.write(text));
  const frames = watchMetrics(cluster, {
    ...options,
    intervalMs: parseInterval(flags.interval),
    signal: getInterruptSignal(),
    showFirst: flags.output === 'table' && process.stdout.isTTY,
  });
  let draw: ((frame: string) => void) | undefined;
  for await (const { frame, warning } of frames) {
    draw ??= flags.output === 'json' ? console.log : createLiveScreen();
    draw(frame);
    if (warning) console.error(warning);
  }
}
