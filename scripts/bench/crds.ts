import { join } from 'node:path';
import { execa } from 'execa';
import type { Cluster } from 'kubeling';
import { createScratchDirectory } from '../../test/support/kubeling.ts';
import { crd } from '../../test/support/objects.ts';
import { getBinaryDirectory } from './contenders.ts';
import { createRange, withCluster } from './jobs.ts';
import { measureInTurns, measureMs, printComparison, printFigure, printHeading } from './measure.ts';

export async function measureCrds(rounds: number): Promise<void> {
  const directory = createScratchDirectory(
    Object.fromEntries(createRange(200, (index) => [`${index}.json`, crd(`Kind${index}x`)])),
  );
  const program = join(await getBinaryDirectory(), 'kubectl');
  const withKubectl = async ({ kubeconfigPath }: Cluster) => {
    const kubectl = (...args: string[]) => execa(program, ['--kubeconfig', kubeconfigPath, ...args]);
    await kubectl('apply', '--server-side', '-f', directory);
    await kubectl('wait', '--for=condition=Established', '--timeout=10m', 'crd', '--all');
  };
  const inNewCluster = (name: string, work: (cluster: Cluster) => Promise<unknown>) => () =>
    withCluster({}, async (cluster) => ({ [name]: await measureMs(() => work(cluster)) }));
  const contenders = [
    inNewCluster('kubectl', withKubectl),
    inNewCluster('ours', (cluster) => cluster.apply(directory)),
  ];
  const times = await measureInTurns(Math.min(rounds, 3), contenders, { warmUp: false });
  printHeading('200 CRDs, until they are served');
  printFigure('kubectl apply --server-side, then kubectl wait', times.kubectl);
  printComparison('cluster.apply()', times.ours, 'kubectl', times.kubectl, 2);
}
