import { extname } from 'node:path';
import { readJournal } from '../../cluster/journal.ts';
import { isInSummary } from '../../metrics/names.ts';
import { type Recording, type RecordingEvent, Timeline } from '../../metrics/recording.ts';
import { renderReportPage } from '../../metrics/report/page.ts';
import { ScrapeDeltas } from '../../metrics/scrapes.ts';
import { summarizeScrapes } from '../../metrics/summary.ts';
import { formatDuration } from '../../metrics/units.ts';
import { UsageError } from '../../support/errors.ts';
import { redactSecrets } from '../../support/redact.ts';
import { createAbortController } from '../../support/wait.ts';
import type { Cluster } from '../cluster.ts';
import { createFileWriter } from '../file-writer.ts';
import { runForegroundCommand } from '../foreground-command.ts';
import { MetricsSampler } from './sampler.ts';
import { listComponentsWithMetrics } from './scrape.ts';

export interface RecordOptions {
  out: string[];
  intervalMs: number;
  command: string[];
  /** Ends a recording that has no command. */
  signal: AbortSignal;
  log(message: string): void;
}

const FORMATS: Record<string, (recording: Recording) => string> = {
  '.html': renderReportPage,
  '.json': (recording) => `${JSON.stringify(recording)}\n`,
};

/** Records until the command ends, or with none until Ctrl-C, and returns the exit code. */
export async function recordMetrics(
  { session: { controlPlane } }: Cluster,
  { out, intervalMs, command, signal, log }: RecordOptions,
): Promise<number> {
  const writers = out.map(createRecordingWriter);
  const startTime = Date.now();
  const sampler = await MetricsSampler.start(controlPlane, listComponentsWithMetrics(controlPlane), {
    wanted: isInSummary,
  });
  const timeline = new Timeline(summarizeScrapes(new ScrapeDeltas(sampler.first).next(sampler.first)));

  // With a command, Ctrl-C is forwarded to it, and the recording continues until it exits.
  const ended = createAbortController();
  const hasCommand = command.length > 0;
  log(`Recording the cluster ${controlPlane.name} until ${hasCommand ? 'the command ends' : 'Ctrl-C'}.`);
  const running = hasCommand ? runForegroundCommand(command, controlPlane).finally(() => ended.abort()) : undefined;
  for await (const changes of sampler.sampleEvery(intervalMs, hasCommand ? ended.signal : signal)) {
    timeline.add(summarizeScrapes(changes), sampler.elapsed);
  }
  timeline.add(summarizeScrapes(await sampler.next()), sampler.elapsed);

  const recording: Recording = {
    format: 'kubeling-metrics',
    version: 1,
    cluster: controlPlane.name,
    kubeVersion: controlPlane.kubeVersion,
    runtime: controlPlane.settings.runtime,
    startedAt: new Date(startTime).toISOString(),
    events: listEvents(controlPlane.directory, sampler, startTime),
    ...(running && { command: command.map(redactSecrets), exitCode: await running }),
    ...timeline.finish(),
  };
  for (const write of writers) write(recording);
  log(`Recorded ${formatDuration(sampler.elapsed)} in ${out.join(' and ')}.`);
  return recording.exitCode ?? 0;
}

function listEvents(directory: string, { restarts }: MetricsSampler, startTime: number): RecordingEvent[] {
  const events = [
    // A component's exit shows as an outage or as a restart.
    ...readJournal(directory, startTime).flatMap(({ type, ...entry }) =>
      type === 'component-exit' ? [] : { type, ...entry },
    ),
    ...restarts.map(({ component, time }) => ({ type: 'restart' as const, subject: component, time })),
  ];
  return events
    .map(({ type, subject, time }) => ({ type, subject, at: (time - startTime) / 1000 }))
    .sort((a, b) => a.at - b.at);
}

/** Rejects an unwritable `path` before the recording starts, without changing the file. */
function createRecordingWriter(path: string): (recording: Recording) => void {
  const render = FORMATS[extname(path).toLowerCase()];
  if (!render)
    throw new UsageError(`--out ${path} must end in .html, for a page of charts, or in .json, for the data.`);
  const writeFile = createFileWriter(path);
  return (recording) => writeFile(render(recording));
}
