import { lockEvents, type ProgressListener } from '../library/progress.ts';
import { isDebugEnabled } from '../support/debug.ts';
import { escapeSingleLine } from '../support/escape.ts';
import { runStepsInOrder, type Step, type StepRunner } from '../support/steps.ts';

export interface ProgressDisplay {
  onProgress: ProgressListener;
  runSteps: StepRunner;
}

/** A download reports many times a second, which would flood a log. */
const PLAIN_LINE_INTERVAL_MS = 2000;

/** The live renderer buffers other writes to stderr, which would hold back the debug log. */
const isInteractive = () => process.stderr.isTTY && process.env.TERM !== 'dumb' && !isDebugEnabled();

/** Shows the steps of an operation on stderr: as live tasks in a terminal, and otherwise as plain lines. */
export function createProgressDisplay(title: string): ProgressDisplay {
  console.error(escapeSingleLine(title));
  return isInteractive() ? createLiveDisplay() : createPlainDisplay();
}

/** Shows an operation that has one step. */
export async function withProgress<T>(title: string, work: (onProgress: ProgressListener) => Promise<T>): Promise<T> {
  const { onProgress, runSteps } = isInteractive() ? createLiveDisplay() : createProgressDisplay(title);
  let result: T | undefined;
  await runSteps([{ title, run: async () => (result = await work(onProgress)) }]);
  return result as T;
}

function createPlainDisplay(): ProgressDisplay {
  const lastShown = new Map<string, number>();
  const onProgress: ProgressListener = (topic, text) => {
    const key = `${topic}: ${text.replace(/[\d.]+/g, '')}`;
    if (performance.now() - (lastShown.get(key) ?? -PLAIN_LINE_INTERVAL_MS) < PLAIN_LINE_INTERVAL_MS) return;
    lastShown.set(key, performance.now());
    console.error(escapeSingleLine(`  ${topic}: ${text}`));
  };
  return { onProgress, runSteps: runStepsInOrder };
}

function createLiveDisplay(): ProgressDisplay {
  const listrImport = import('listr2');
  const statuses = new Map<string, string>();
  let currentTask: { output: string } | undefined;
  const onProgress: ProgressListener = (topic, text) => {
    statuses.set(topic, text);
    const width = Math.max(...statuses.keys().map(({ length }) => length));
    const lines = [...statuses].map(([name, status]) => escapeSingleLine(`${name.padEnd(width)}  ${status}`));
    if (currentTask) currentTask.output = lines.join('\n');
  };
  const toTask = ({ title, run }: Step) => ({
    title: escapeSingleLine(title),
    task: async (_context: unknown, task: { output: string }) => {
      statuses.clear();
      currentTask = task;
      await run();
    },
  });
  const onLockWait = (notice: string) => onProgress('lock', notice);
  const runSteps: StepRunner = async (steps) => {
    const { Listr, ListrLogger, ProcessOutput } = await listrImport;
    const processOutput = new ProcessOutput(process.stderr, process.stderr);
    const tasks = new Listr(steps.map(toTask), {
      // The CLI handles signals and prints errors itself.
      registerSignalListeners: false,
      rendererOptions: { logger: new ListrLogger({ useIcons: true, processOutput }), showErrorMessage: false },
      fallbackRendererCondition: false,
      forceTTY: true,
    });
    lockEvents.on('wait', onLockWait);
    await tasks.run().finally(() => lockEvents.off('wait', onLockWait));
  };
  return { onProgress, runSteps };
}
