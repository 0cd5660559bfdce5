// Runs the named groups of benchmarks, or all but the longest. `npm run bench` has made a scratch home for it.

import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { getJson } from '../../test/support/inspect.ts';
import { kubeling } from '../../test/support/kubeling.ts';
import { installNewerEtcd, newerEtcdDirectory } from '../newer-etcd.ts';
import { measureImports, measureWhatIf } from './capacity.ts';
import { measureClientLeases, measureClientSuites } from './clients.ts';
import { compareWithBinaryRuntime, measureCommands, measureRuntimes } from './commands.ts';
import { measureCrds } from './crds.ts';
import { measureFaults } from './faults.ts';
import { measureChartRestore, measureGateway } from './gateway.ts';
import { measureGrowth } from './growth.ts';
import { measureLists } from './lists.ts';
import { measureManifestReading } from './manifests.ts';
import { compareWithOtherBuild } from './other-build.ts';
import { measureRealNodes } from './real-nodes.ts';
import { measureLongSuite, measureResets, measureVitestSuite } from './reset.ts';
import { measureCliScale, measureHugeScale, measureIdleUsage, measureKubeletChecks, measureScale } from './scale.ts';
import { measureStart } from './start.ts';

const USUAL = {
  start: measureStart,
  reset: measureResets,
  lists: measureLists,
  crds: measureCrds,
  commands: measureCommands,
  faults: measureFaults,
  scale: measureScale,
  'cli-scale': measureCliScale,
  'kubelet-checks': (rounds: number) => measureKubeletChecks(rounds, values.against),
  rest: measureIdleUsage,
  growth: measureGrowth,
  manifests: measureManifestReading,
  import: measureImports,
  'what-if': measureWhatIf,
  gateway: measureGateway,
  chart: (rounds: number) => measureChartRestore(rounds, values.chart),
  suite: measureVitestSuite,
  'client-suites': measureClientSuites,
  'client-leases': measureClientLeases,
  runtimes: measureRuntimes,
};
const GROUPS: Record<string, (rounds: number) => Promise<void>> = {
  ...USUAL,
  huge: measureHugeScale,
  'real-nodes': measureRealNodes,
  'long-suite': measureLongSuite,
  'against-binary': compareWithBinaryRuntime,
  'other-build': (rounds) => compareWithOtherBuild(rounds, values.against),
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '7' },
    against: { type: 'string' },
    chart: { type: 'string' },
    'newer-etcd': { type: 'boolean' },
  },
});
const names = positionals.length ? positionals : Object.keys(USUAL);
const unknown = names.find((name) => !GROUPS[name]);
if (unknown) throw new Error(`There is no benchmark named ${unknown}. Use any of: ${Object.keys(GROUPS).join(', ')}.`);

if (values['newer-etcd']) {
  await installNewerEtcd();
  process.env.KUBELING_BIN_DIR = newerEtcdDirectory;
}
const artifacts: { name: string; version: string }[] = await getJson('artifacts', '--runtime', 'binary');
const etcdVersion = artifacts.find(({ name }) => name === 'etcd')?.version;
console.log(
  `${availableParallelism()} cores of ${cpus()[0].model}, Node ${process.versions.node}, etcd ${etcdVersion}, medians of up to ${values.rounds} rounds`,
);
for (const name of names) {
  await GROUPS[name](Number(values.rounds)).finally(() => kubeling(['delete', 'cluster', '--all']));
}
