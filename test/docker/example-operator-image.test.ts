import { appendFileSync, cpSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from 'rolldown';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ensureNodeImage } from '../../scripts/sandbox/node-image.ts';
import { createScratchDirectory, projectRoot } from '../support/kubeling.ts';
import { createProject, runVitest } from '../support/owners.ts';
import { docker } from './support/engine.ts';

const example = join(projectRoot, 'examples/kubebuilder-operator');

/** From the example's Dockerfile. A bundle takes the place of `npm install`, which needs a network. */
async function buildOperatorImage(): Promise<void> {
  const context = createScratchDirectory({ 'src/main.ts': "import './bundle.js';", 'node_modules/.keep': '' });
  for (const file of ['Dockerfile', 'package.json']) cpSync(join(example, file), join(context, file));
  const output = { file: join(context, 'src/bundle.js'), codeSplitting: false };
  await build({ input: join(example, 'src/main.ts'), platform: 'node', tsconfig: false, logLevel: 'silent', output });
  await docker('build', '--quiet', '--tag', 'controller:dev', context);
  onTestFinished(async () => void (await docker('rmi', 'controller:dev')));
}

test("the example's suite passes with the operator as a loaded image", { timeout: 400_000 }, async () => {
  const [nodeImage] = await Promise.all([ensureNodeImage(), buildOperatorImage()]);
  const directory = createProject();
  cpSync(example, directory, { recursive: true, filter: (path) => basename(path) !== 'node_modules' });
  appendFileSync(join(directory, 'cluster.image.yaml'), `nodeImage: ${nodeImage}\n`);
  vi.stubEnv('OPERATOR', 'image');
  const { all, exitCode } = await runVitest(directory, ['run', '--testTimeout', '120000']);
  // The end of the output has the state of the operator's pod.
  expect(all, all.slice(-1800)).toMatch(/Tests +3 passed \(3\)/);
  expect(exitCode).toBe(0);
});
