import { spawn } from 'node:child_process';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

interface GroupSignalDetector {
  /** Returns the signal that the process group has received since the start, if any. */
  stop(): Promise<NodeJS.Signals | null>;
}

/**
 * Forwards each signal that was sent only to this process, until the returned function is called. A signal to the whole
 * process group, such as Ctrl-C, has already reached the command, and many programs exit without cleanup on a second
 * one.
 */
export function forwardSignals(deliver: (signal: NodeJS.Signals) => void): () => void {
  // A Windows console signals all of its processes.
  let detector = process.platform === 'win32' ? undefined : startGroupSignalDetector();
  // Node emits pending signals in any order, so a detector may report one whose handler has not run yet.
  const groupSignals = new Set<NodeJS.Signals | null>();
  let queue = Promise.resolve();
  const onSignal = (signal: NodeJS.Signals) => {
    if (!detector) return;
    const detected = detector.stop();
    detector = startGroupSignalDetector();
    queue = queue.then(async () => {
      groupSignals.add(await detected);
      if (!groupSignals.delete(signal)) deliver(signal);
    });
  };
  for (const signal of SIGNALS) process.on(signal, onSignal);
  return () => {
    for (const signal of SIGNALS) process.off(signal, onSignal);
    void detector?.stop();
  };
}

/** Node does not report a signal's target, but a signal to the group terminates an idle `cat` in the same group. */
function startGroupSignalDetector(): GroupSignalDetector {
  const cat = spawn('cat', { stdio: ['pipe', 'ignore', 'ignore'] });
  const exitSignal = new Promise<NodeJS.Signals | null>((resolve) => {
    cat.on('exit', (_code, signal) => resolve(signal)).on('error', () => resolve(null));
  });
  return {
    stop() {
      cat.stdin.destroy();
      return exitSignal;
    },
  };
}
