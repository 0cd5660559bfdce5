import { type HelperProcess, startHelperProcess } from './helper-process.ts';
import { killProcessTree, type ProcessTree } from './kill-group.ts';
import { OPERATOR_TAG_VARIABLE } from './tags.ts';

const trees = new Set<ProcessTree>();
let reaper: HelperProcess | undefined;

/**
 * Starts a detached process that is killed with its descendants when this process exits, until `unregister` is called.
 * `start` must add `tagEnvironment` to the environment of the child.
 */
export function spawnWithReaper<Child extends { pid?: number }>(
  start: (tagEnvironment: NodeJS.ProcessEnv) => Child,
): { child: Child; killTree(signal: NodeJS.Signals): void; unregister(): void } {
  // The reaper starts first, to minimize the time between the child's start and its registration.
  reaper ??= startReaper();
  const tag = crypto.randomUUID();
  const child = start({ [OPERATOR_TAG_VARIABLE]: tag });
  const tree = child.pid ? { pid: child.pid, tag } : undefined;
  const sendTrees = () => reaper?.stdin?.write(`${JSON.stringify([...trees])}\n`);
  if (tree) trees.add(tree);
  sendTrees();
  return {
    child,
    killTree: (signal) => tree && killProcessTree(tree, signal),
    unregister: () => void (tree && trees.delete(tree) && sendTrees()),
  };
}

function startReaper(): HelperProcess {
  const helper = startHelperProcess('reaper.js');
  const onLost = () => {
    if (reaper === helper) reaper = undefined;
  };
  helper.on('error', onLost).on('exit', onLost).stdin?.on('error', onLost);
  return helper;
}
