// The Go and pytest clients. KUBELING_BENCH_TESTS sets the size of the suite.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { linkKubeling } from '../../test/support/client-project.ts';
import { createScratchDirectory } from '../../test/support/kubeling.ts';
import { installClientTools, installPytestPlugin } from '../client-tools.ts';
import { runInNewProcess } from './contenders.ts';
import { createTypicalObjects } from './jobs.ts';
import {
  computeMedian,
  type Figures,
  measureInTurns,
  measureMs,
  printComparison,
  printFigure,
  printHeading,
} from './measure.ts';
import { createWidgetManifests, measureEnvtestSuite } from './reset.ts';

const TEST_COUNT = Number(process.env.KUBELING_BENCH_TESTS ?? 50);
const LEASE_COUNT = Math.min(TEST_COUNT, 15);
/** Time for the pool daemon to reset the cluster, so that a lease's figure does not include that. */
const BETWEEN_LEASES_MS = 400;

const GO_SOURCE = `package bench
import ("encoding/json"; "os"; "testing"; "time"; "kubeling")
func TestSuite(t *testing.T) {
	preset := os.Getenv("PRESET")
	for range ${TEST_COUNT} { t.Run("", func(t *testing.T) {
		cluster := kubeling.Lease(t, kubeling.Config{"preset": preset, "manifests": os.Getenv("MANIFESTS")})
		cluster.Apply("objects.json")
		if preset != "envtest" { cluster.WaitForRollout("deployment/web", kubeling.Options{"namespace": "test"}) }
	}) }
}
func TestLeases(t *testing.T) {
	var samples []float64
	for range ${LEASE_COUNT + 1} {
		start := time.Now()
		t.Run("", func(t *testing.T) { kubeling.Lease(t, nil) })
		samples = append(samples, time.Since(start).Seconds()*1000)
		time.Sleep(${BETWEEN_LEASES_MS} * time.Millisecond)
	}
	text, _ := json.Marshal(samples)
	os.WriteFile("samples.json", text, 0o600)
}`;

const PYTHON_SOURCE = `import json, os, pathlib, time, pytest
@pytest.mark.kubeling(preset=os.environ.get("PRESET"), manifests=os.environ.get("MANIFESTS"))
@pytest.mark.parametrize("index", range(${TEST_COUNT}))
def test_suite(kubeling_cluster, index):
    kubeling_cluster.apply("objects.json")
    if os.environ["PRESET"] != "envtest":
        kubeling_cluster.wait_for_rollout("deployment/web", namespace="test")
def test_leases(kubeling_client):
    samples = []
    for _ in range(${LEASE_COUNT + 1}):
        start = time.perf_counter()
        with kubeling_client.lease():
            kubeling_client.check_clusters()
        samples.append((time.perf_counter() - start) * 1000)
        time.sleep(${BETWEEN_LEASES_MS / 1000})
    pathlib.Path("samples.json").write_text(json.dumps(samples))`;

const LIBRARY_SOURCE = `
  import { setTimeout as sleep } from 'node:timers/promises';
  import { leaseCluster } from 'kubeling';
  const samples = [];
  for (let index = 0; index <= ${LEASE_COUNT}; index++) {
    const start = performance.now();
    await (await leaseCluster()).delete();
    samples.push(performance.now() - start);
    await sleep(${BETWEEN_LEASES_MS});
  }
  console.log(JSON.stringify(samples));`;

/** The first lease creates the cluster. */
const getWarmMedian = (samples: unknown): number => computeMedian((samples as number[]).slice(1));

/** Writes a project with both suites, and returns a function for each runner that runs one of its tests. */
async function prepareRunners() {
  const cwd = linkKubeling(
    createScratchDirectory({
      'objects.json': createTypicalObjects(),
      'go.mod':
        'module bench\ngo 1.26\nrequire kubeling v0.0.0\nreplace kubeling => ./node_modules/kubeling/clients/go\n',
      'bench_test.go': GO_SOURCE,
      'pyproject.toml': '',
      'test_bench.py': PYTHON_SOURCE,
    }),
  );
  const goEnv = await installClientTools('go');
  const pythonEnv = await installPytestPlugin(createScratchDirectory());
  // The compilation is not part of any figure.
  await execa('go', ['test', '-run', 'none'], { cwd, env: goEnv });
  const runners = {
    'go test': (name: string, env = {}) =>
      execa('go', ['test', '-run', `Test${name}`], { cwd, env: { ...goEnv, ...env } }),
    pytest: (name: string, env = {}) =>
      execa('pytest', [`test_bench.py::test_${name.toLowerCase()}`], { cwd, env: { ...pythonEnv, ...env } }),
  };
  return { cwd, runners: Object.entries(runners) };
}

/** With the default preset each test also waits for its pods, which envtest never creates. */
export async function measureClientSuites(): Promise<void> {
  const { runners } = await prepareRunners();
  const [MANIFESTS] = createWidgetManifests();
  const envtestMs = await measureEnvtestSuite(TEST_COUNT);
  printHeading(`${TEST_COUNT} tests, each with a clean cluster, from Go and pytest`);
  printFigure('envtest-js, restarted for each', envtestMs);
  for (const PRESET of ['envtest', 'fast']) {
    for (const [name, runTest] of runners) {
      const durationMs = await measureMs(() => runTest('Suite', { PRESET, MANIFESTS }));
      printComparison(`${name}, preset ${PRESET}, the whole run`, durationMs, 'envtest-js', envtestMs, 25);
    }
  }
}

export async function measureClientLeases(rounds: number): Promise<void> {
  const { cwd, runners } = await prepareRunners();
  const contenders = runners.map(([name, runTest]) => async (): Promise<Figures> => {
    await runTest('Leases');
    return { [name]: getWarmMedian(JSON.parse(readFileSync(join(cwd, 'samples.json'), 'utf8'))) };
  });
  const measureLibrary = async () => ({ library: getWarmMedian(await runInNewProcess(LIBRARY_SOURCE)) });
  const times = await measureInTurns(Math.min(rounds, 3), [measureLibrary, ...contenders], { warmUp: false });
  printHeading('A warm lease and its release');
  printFigure('the library', times.library);
  for (const [name] of runners)
    printFigure(`${name}, more than the library`, times[name] - times.library, 'ms', { atMost: 10 });
}
