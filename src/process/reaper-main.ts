// Kills the process trees that its parent started, when the parent exits. Each line of input lists all current trees.
import { createInterface } from 'node:readline';
import { killProcessTree, type ProcessTree } from './kill-group.ts';

let trees: ProcessTree[] = [];
try {
  for await (const line of createInterface({ input: process.stdin })) trees = JSON.parse(line);
} finally {
  for (const tree of trees) killProcessTree(tree, 'SIGKILL');
}
