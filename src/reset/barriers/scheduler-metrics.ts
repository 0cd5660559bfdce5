// Reads from the scheduler's metrics (pkg/scheduler/metrics/metrics.go) whether it has work in progress.

import type { SampleSelector } from './metric-families.ts';

/** Each has one label, whose values identify the samples that are read here. */
const FAMILIES = ['pending_pods', 'goroutines', 'scheduler_goroutines', 'event_handling_duration_seconds'];

/** Describes the scheduler's work, or returns undefined if it is idle. `assignedPodCount` is the number in etcd. */
export function describeSchedulerWork(selectSamples: SampleSelector, assignedPodCount: number): string | undefined {
  const values = new Map(
    FAMILIES.flatMap((name) => selectSamples(`scheduler_${name}`)).map(({ labels, value }) => [
      Object.values(labels).join().toLowerCase(),
      value,
    ]),
  );
  const getValue = (label: string): number => values.get(label) ?? 0;
  const queuedCount = getValue('active') + getValue('backoff');
  if (queuedCount > 0) return `${queuedCount} pods are queued`;
  if (getValue('binding') > 0) return `${getValue('binding')} pods are being bound`;
  // From 1.31, pkg/scheduler/eventhandlers.go counts each event, so the difference is the number of pods in its cache.
  const staleCount = getValue('assignedpodadd') - getValue('assignedpoddelete') - assignedPodCount;
  return staleCount > 0 ? `${staleCount} deleted pods are still in its cache` : undefined;
}
