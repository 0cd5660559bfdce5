// Reading manifests, without a cluster.
import { dump } from 'js-yaml';
import { readManifests } from '../../src/kube/manifests.ts';
import { createScratchDirectory } from '../../test/support/kubeling.ts';
import { deployment } from '../../test/support/objects.ts';
import { measureInTurns, measureMs, printFigure, printHeading } from './measure.ts';

const FILE_BYTES = 50_000;

function createManifestDirectory(megabytes: number): string {
  const document = `---\n${dump(deployment('web', 1))}`;
  const text = document.repeat(Math.ceil(FILE_BYTES / document.length));
  const names = Array.from({ length: (megabytes * 1e6) / FILE_BYTES }, (_, index) => `${index}.yaml`);
  return createScratchDirectory(Object.fromEntries(names.map((name) => [name, text])));
}

export async function measureManifestReading(rounds: number): Promise<void> {
  const options = { resolveKubectl: () => Promise.reject(new Error('The input has no kustomization.')) };
  const contenders = Object.entries({ small: 5, large: 50 }).map(([name, megabytes]) => {
    const directory = createManifestDirectory(megabytes);
    return async () => ({ [name]: await measureMs(() => readManifests(directory, options)) });
  });
  const { small, large } = await measureInTurns(rounds, contenders);
  printHeading('Reading manifests in files of 50 kB');
  printFigure('5 MB', small);
  printFigure('50 MB', large, 'ms', { atMost: 11 * small });
}
