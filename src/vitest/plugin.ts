import { resolve } from 'node:path';
import type { Plugin } from 'vitest/config';
import type { ClusterConfig } from '../library/settings.ts';
import { endTestRun, startTestRun } from '../library/testing/test-run.ts';
import { resolveDistFile } from '../support/files.ts';
import type { TestRunContext } from './plugin-context.ts';

/** Longer than the timeouts of the library's waits, whose errors are more informative than vitest's. */
const DEFAULT_TIMEOUT_MS = 60_000;

export interface PluginOptions {
  /** A directory in which the objects, events and logs of each failed test are saved. */
  artifacts?: string;
}

/**
 * Provides clusters with this config to the tests that use `kubeling/vitest`. Paths are relative to the project root.
 */
export function kubeling(config: ClusterConfig = {}, { artifacts }: PluginOptions = {}): Plugin {
  return {
    name: 'kubeling',
    config: ({ test }) => ({
      test: {
        testTimeout: test?.testTimeout ?? DEFAULT_TIMEOUT_MS,
        hookTimeout: test?.hookTimeout ?? DEFAULT_TIMEOUT_MS,
        setupFiles: [resolveDistFile('vitest-setup.js')],
      },
    }),
    configureVitest({ vitest, project }) {
      const run = startTestRun();
      const { root } = project.config;
      const context: TestRunContext = { config, root, run, artifacts: artifacts && resolve(root, artifacts) };
      project.provide('kubeling', context);
      vitest.onClose(() => endTestRun(run));
    },
  };
}
