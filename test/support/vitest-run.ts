import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createProject, runVitest } from './owners.ts';

/** Writes each test's state, error text and attachments to results.json. */
const REPORTER = `{
  onTestRunEnd(modules) {
    const tests = modules.flatMap((module) => [...module.children.allTests()]).map((test) => [test.name, {
      state: test.result().state,
      errors: (test.result().errors ?? []).map(({ message }) => message).join('\\n'),
      attachments: test.artifacts().flatMap(({ attachments }) => attachments.map(({ path }) => path)),
      durationMs: test.diagnostic()?.duration,
    }]);
    writeFileSync('results.json', JSON.stringify(Object.fromEntries(tests)));
  },
}`;

const HEADER = `
  import { test, testWith } from 'kubeling/vitest';
  import { expect } from 'vitest';
  const node = (source) => [process.execPath, '-e', source];`;

/** Runs test files in a real vitest, and returns its results by test name. */
export async function runVitestSuite(files: Record<string, string>, { plugin = {}, test = {}, config = {} } = {}) {
  const directory = createProject({
    'vitest.config.js': `
      import { writeFileSync } from 'node:fs';
      import { kubeling } from 'kubeling/vitest/plugin';
      export default {
        plugins: [kubeling(${JSON.stringify(config)}, ${JSON.stringify(plugin)})],
        test: { maxWorkers: 1, reporters: ['default', ${REPORTER}], ...${JSON.stringify(test)} },
      };`,
    ...Object.fromEntries(
      Object.entries(files).map(([name, text]) => [name, name.endsWith('.test.js') ? `${HEADER}\n${text}` : text]),
    ),
  });
  const { all, exitCode } = await runVitest(directory, ['run']);
  const results = JSON.parse(readFileSync(join(directory, 'results.json'), 'utf8'));
  return { directory, output: all as string, exitCode, results };
}
