import { fetchArtifacts, fetchKubebuilderAssets } from '../../library/preflight.ts';
import { UsageError } from '../../support/errors.ts';
import { defineCommand } from '../command.ts';
import { getInterruptSignal } from '../interrupt.ts';
import {
  artifactOptions,
  defineOutputOption,
  defineRepeatableOption,
  loadSettingsFromFlags,
  type SettingsFlags,
} from '../options.ts';
import { withProgress } from '../progress.ts';
import { formatTable } from '../table.ts';

const { defaultDescription } = artifactOptions['kube-version'];

async function printKubebuilderAssets(flags: SettingsFlags): Promise<void> {
  if (flags.runtime && flags.runtime !== 'binary')
    throw new UsageError(`--kubebuilder-assets fetches binaries. Remove --runtime ${flags.runtime}.`);
  // The output becomes this variable, so it must not depend on an earlier value.
  delete process.env.KUBEBUILDER_ASSETS;
  const settings = await loadSettingsFromFlags({ ...flags, runtime: 'binary' });
  const directory = await withProgress(`Fetching Kubernetes ${settings.kubeVersion}`, (onProgress) =>
    fetchKubebuilderAssets(settings, { signal: getInterruptSignal(), onProgress }),
  );
  console.log(directory);
}

export const fetchCommand = defineCommand({
  command: 'fetch',
  describe: 'Get all that a cluster needs, so that it can be created offline',
  builder: (yargs) =>
    yargs
      .options({
        ...artifactOptions,
        'kube-version': {
          ...defineRepeatableOption('A release, or a minor such as 1.30. Repeatable'),
          defaultDescription,
        },
        prometheus: { type: 'boolean', describe: 'Get Prometheus too' },
        'kubebuilder-assets': { type: 'boolean', describe: 'Print only a directory for KUBEBUILDER_ASSETS' },
        ...defineOutputOption(['table', 'json']),
      })
      .example('$0 fetch --kube-version 1.33 --kube-version 1.34', 'Two versions, each with kubectl, etcd and etcdctl')
      .example('$0 fetch --config cluster.yaml', 'What that file needs')
      .example('$0 fetch --kubebuilder-assets --kube-version 1.33', 'In place of setup-envtest use 1.33 -p path'),
  async handler(argv) {
    const versions = argv['kube-version'] ?? [undefined];
    if (argv['kubebuilder-assets']) {
      if (versions.length > 1)
        throw new UsageError('--kubebuilder-assets prints one directory. Give one --kube-version.');
      return printKubebuilderAssets({ ...argv, 'kube-version': versions[0] });
    }
    const allSettings = await Promise.all(
      versions.map((version) => loadSettingsFromFlags({ ...argv, 'kube-version': version })),
    );
    const fetched = [];
    for (const settings of allSettings) {
      const fetching = withProgress(`Fetching Kubernetes ${settings.kubeVersion}`, (onProgress) =>
        fetchArtifacts(settings, { signal: getInterruptSignal(), onProgress }),
      );
      fetched.push(...(await fetching));
    }
    const artifacts = [...new Map(fetched.map((each) => [`${each.name} ${each.location}`, each])).values()];
    const rows = artifacts.map(({ name, version = '', location }) => [name, version, location]);
    console.log(
      argv.output === 'json' ? JSON.stringify(artifacts, null, 2) : formatTable(['NAME', 'VERSION', 'LOCATION'], rows),
    );
  },
});
