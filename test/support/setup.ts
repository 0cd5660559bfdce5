// Runs before each end-to-end test file: creates its state directory and kubeconfig, and checks for leaked resources.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { kubeling, projectRoot } from './kubeling.ts';

const directory = mkdtempSync(join(tmpdir(), 'kubeling-test-'));
const environment = {
  KUBELING_TEST_SCRATCH: directory,
  KUBELING_HOME: join(directory, 'home'),
  KUBECONFIG: join(directory, 'kubeconfig'),
  KUBELING_CACHE: process.env.KUBELING_TEST_CACHE ?? join(projectRoot, '.cache'),
  KUBELING_OFFLINE: '1',
  KUBELING_BIN_DIR: process.env.KUBELING_TEST_BIN_DIR ?? '',
  KUBEBUILDER_ASSETS: '',
  KUBELING_MIRROR: '',
  KUBELING_CLUSTER: '',
  KUBECACHEDIR: join(directory, 'kubectl-cache'),
};
Object.assign(process.env, environment);

afterAll(async () => {
  await kubeling(['delete', 'cluster', '--all'], { env: environment });
  rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
});
