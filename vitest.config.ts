import { defineConfig } from 'vitest/config';
import { newerEtcdDirectory } from './scripts/newer-etcd.ts';

const listFiles = (...directories: string[]) => directories.map((directory) => `test/${directory}/**/*.test.ts`);

const defineProject = (name: string, include: string[], options = {}) => ({
  extends: true,
  test: {
    name,
    include,
    setupFiles: ['test/support/setup.ts'],
    testTimeout: 180_000,
    hookTimeout: 180_000,
    ...options,
  },
});

/** On the binary runtime, the suites of reset and the simulator run with etcd 3.5. The other runtimes have etcd 3.4. */
const NEWER_ETCD_FILES = [
  'test/local/{reset-*,snapshot}.test.ts',
  'test/contract/simulator.test.ts',
  'test/binary/{reset,reset-rounds,waits,simulated-*}.test.ts',
];

// The directory of an end-to-end test says on which runtimes it runs.
export default defineConfig({
  test: {
    // An end-to-end test waits for a quarter of its time, so two workers leave two cores partly idle.
    maxWorkers: 3,
    projects: [
      { extends: true, test: { name: 'unit', include: ['{src,scripts}/**/*.test.ts'], testTimeout: 30_000 } },
      defineProject('binary', listFiles('contract', 'local', 'binary'), { exclude: NEWER_ETCD_FILES }),
      defineProject('etcd', [...listFiles('etcd'), ...NEWER_ETCD_FILES], {
        env: { KUBELING_TEST_BIN_DIR: process.env.KUBELING_TEST_BIN_DIR ?? newerEtcdDirectory },
      }),
      defineProject('clients', listFiles('clients')),
      defineProject('docker', listFiles('contract', 'local', 'docker')),
      defineProject('kubernetes', listFiles('contract', 'kubernetes')),
    ],
  },
});
