// Sets up what the tests need, then runs every check and suite, or those that are named: npm test -- unit binary
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { installNewerEtcd } from './newer-etcd.ts';
import { fetchTestArtifacts, installAndBuild, projectRoot, runNode, runNpm } from './setup.ts';

/** The oldest minor with scheduler profiles, two from the years between, and the default. */
const VERSIONS = '1.18,1.20,1.25,1.34';
const UPGRADED_FROM = '1.33';

const reports = mkdtempSync(join(tmpdir(), 'kubeling-reports-'));

const buildVitestArgs = (project: string) => [
  ...['node_modules/vitest/vitest.mjs', 'run', '--project', project],
  ...['--reporter=default', '--reporter=json', `--outputFile=${join(reports, project)}`],
];

/** Repeats the results, because an early suite's failure is no longer on screen at the end. */
function printSuiteSummary() {
  const suites = readdirSync(reports).map((name) => JSON.parse(readFileSync(join(reports, name), 'utf8')));
  rmSync(reports, { recursive: true });
  for (const { name, message, assertionResults } of suites.flatMap(({ testResults }) => testResults)) {
    if (message) console.log(`\nFAIL ${name}\n${message}`);
    for (const { status, fullName, failureMessages } of assertionResults) {
      if (status === 'failed') console.log(`\nFAIL ${name}: ${fullName}\n${failureMessages.join('\n').slice(0, 2000)}`);
    }
  }
  const sumCounts = (count: string) => suites.reduce((sum, suite) => sum + suite[count], 0);
  const skippedCount = sumCounts('numPendingTests');
  if (suites.length)
    console.log(
      `\n${sumCounts('numPassedTests')} passed, ${sumCounts('numFailedTests')} failed, ${skippedCount} skipped`,
    );
}

let isPrepared = false;
let clientToolsInstalled: Promise<unknown> | undefined;

async function prepareClusters() {
  if (isPrepared) return;
  const versions = [...VERSIONS.split(','), UPGRADED_FROM];
  await Promise.all([
    fetchTestArtifacts('--prometheus'),
    ...versions.map((version) => fetchTestArtifacts('--kube-version', version)),
  ]);
  // This download overlaps with the next step. If it fails, the clients step tries again and reports the error.
  if (names.includes('clients'))
    clientToolsInstalled = once(
      spawn(process.execPath, [join(projectRoot, 'scripts/client-tools.ts')], { stdio: 'ignore' }),
      'exit',
    );
  isPrepared = true;
}

async function installTools() {
  if (spawnSync('chromium', ['--version']).status === 0 && spawnSync('ip', ['-V']).status === 0) return;
  const { ensurePackages, findSandboxProblem } = await import('./sandbox/debian.ts');
  if (!(await findSandboxProblem())) await ensurePackages(['chromium', 'fonts-dejavu-core', 'iproute2']);
}

const STEPS: Record<string, () => boolean | Promise<boolean>> = {
  lint: () => runNpm('run', '--silent', 'lint'),
  types: () => runNpm('run', '--silent', 'types'),
  docs: () => runNpm('run', '--silent', 'docs', '--', '--check'),
  unit: () => runNode(buildVitestArgs('unit')),
  async binary() {
    await prepareClusters();
    await installTools();
    return runNode(buildVitestArgs('binary'), { env: { KUBELING_TEST_VERSIONS: VERSIONS, ...process.env } });
  },
  async etcd() {
    await prepareClusters();
    await installNewerEtcd();
    return runNode(buildVitestArgs('etcd'));
  },
  async clients() {
    await prepareClusters();
    await clientToolsInstalled;
    const isLinted = runNode(['scripts/lint-clients.ts']);
    return runNode(buildVitestArgs('clients')) && isLinted;
  },
  async docker() {
    await prepareClusters();
    return runNode(['scripts/with-docker.ts', process.execPath, ...buildVitestArgs('docker')]);
  },
  async kubernetes() {
    await prepareClusters();
    return runNode(['scripts/with-host-cluster.ts', process.execPath, ...buildVitestArgs('kubernetes')]);
  },
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(STEPS);
const unknown = names.find((name) => !STEPS[name]);
if (unknown) throw new Error(`There is no step named ${unknown}. Use any of: ${Object.keys(STEPS).join(', ')}.`);

// The sandbox scripts fail, instead of skipping their suite, when this is set.
if (process.env.CI || process.argv.length === 2) process.env.KUBELING_TEST_REQUIRE_ALL = '1';

installAndBuild();
const failed: string[] = [];
for (const name of names) {
  console.log(`\n== ${name}`);
  if (!(await STEPS[name]())) failed.push(name);
}
printSuiteSummary();
console.log(failed.length ? `\nFailed: ${failed.join(', ')}` : '\nNo step failed.');
process.exitCode = failed.length ? 1 : 0;
