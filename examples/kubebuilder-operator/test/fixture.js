import { testWith } from 'kubeling/vitest';

const spawnOperator = (cluster) =>
  cluster.spawn([process.execPath, 'src/main.ts'], {
    replaces: 'deployment/backup-controller-manager',
    namespace: 'backup-system',
    ready: 'watching backups',
  });

// On a real node, the Deployment runs the operator's image.
const waitForOperator = (cluster) =>
  cluster.waitForRollout('deployment/backup-controller-manager', { namespace: 'backup-system' });

export const test = testWith({ setUp: process.env.OPERATOR === 'image' ? waitForOperator : spawnOperator });
