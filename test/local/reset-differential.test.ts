// The oracle for reset is a new cluster. KUBELING_TEST_ROUNDS=500 runs the long form, and KUBELING_TEST_SEED another one.
import { isDeepStrictEqual } from 'node:util';
import * as fc from 'fast-check';
import { createCluster } from 'kubeling';
import { expect, test } from 'vitest';
import { diffObjects, readClusterState } from '../support/cluster-state.ts';
import { runtimeConfig } from '../support/kubeling.ts';
import { createBaselineConfig, FAULTS, OBJECT_CHANGES } from '../support/reset-histories.ts';
import { listRacyCreateEventUids, observeCluster, PROBES } from '../support/reset-probes.ts';

const CHANGES_PER_ROUND = 3;
const CHANGE_NAMES = Object.keys(OBJECT_CHANGES);
const FAULT_NAMES = Object.keys(FAULTS);
/** On the binary runtime, enough rounds to use every change once. Docker differs only in how components restart. */
const DEFAULT_ROUNDS = runtimeConfig.runtime === 'binary' ? Math.ceil(CHANGE_NAMES.length / CHANGES_PER_ROUND) : 4;
const ROUNDS = Number(process.env.KUBELING_TEST_ROUNDS ?? DEFAULT_ROUNDS);
const SEED = Number(process.env.KUBELING_TEST_SEED ?? 1);
/** A probe takes up to 3 s. A Job's back-off, the shortest delay that memory causes, adds 10 s. */
const DELAYED_MS = 10_000;

async function runProbe(cluster, name: string) {
  const startTime = performance.now();
  await PROBES[name](cluster);
  return performance.now() - startTime < DELAYED_MS ? 'prompt' : 'delayed';
}

async function observeNewCluster(config, probe: string) {
  await using cluster = await createCluster(config);
  const baseline = await readClusterState(cluster);
  const racyEventUids = await listRacyCreateEventUids(cluster);
  const timingClass = await runProbe(cluster, probe);
  let observation: object | undefined;
  const isStable = async () => {
    const previous = observation;
    observation = await observeCluster(cluster, baseline, racyEventUids);
    return isDeepStrictEqual(observation, previous);
  };
  // The interval exceeds the controllers' batching period of 1 s.
  await expect.poll(isStable, { timeout: 60_000, interval: 1500 }).toBe(true);
  return { timingClass, observation };
}

/** Returns `length` names from consecutive random permutations, so that all names are used equally often. */
async function sampleNames(names: string[], length: number) {
  const permutation = fc.shuffledSubarray(names, { minLength: names.length });
  return (await fc.sample(permutation, { seed: SEED, numRuns: Math.ceil(length / names.length) })).flat();
}

test('after a random history and a reset or restore, a probe gives the same result as on a new cluster', {
  timeout: 180_000 + ROUNDS * 60_000,
}, async () => {
  const config = createBaselineConfig();
  const expected = {};
  for (const probe of Object.keys(PROBES)) expected[probe] = await observeNewCluster(config, probe);
  const changeNames = await sampleNames(CHANGE_NAMES, ROUNDS * CHANGES_PER_ROUND);
  const faultNames = await sampleNames([...FAULT_NAMES, ...Array(8).fill('none')], ROUNDS);
  const choice = fc.record({
    count: fc.integer({ min: 1, max: 12 }),
    probe: fc.constantFrom('new objects', 'new objects', 'new objects', 'saved objects'),
    restoresCheckpoint: fc.boolean(),
  });
  const choices = await fc.sample(choice, { seed: SEED, numRuns: ROUNDS });

  await using cluster = await createCluster(config);
  const baseline = await readClusterState(cluster);
  const racyEventUids = await listRacyCreateEventUids(cluster);
  const checkpoint = await cluster.checkpoint();
  for (const [round, { count, probe, restoresCheckpoint }] of choices.entries()) {
    const changes = [...new Set(changeNames.splice(0, CHANGES_PER_ROUND))];
    const fault = faultNames[round];
    const description = `round ${round} of seed ${SEED}, count ${count}: ${changes.join('; ')}; fault: ${fault}; probe: ${probe}`;
    for (const name of changes) await OBJECT_CHANGES[name](cluster, count);
    await FAULTS[fault]?.(cluster, count);

    await (restoresCheckpoint ? cluster.restore(checkpoint) : cluster.reset());

    expect(diffObjects(await readClusterState(cluster), baseline), description).toEqual([]);
    expect(await runProbe(cluster, probe), description).toBe(expected[probe].timingClass);
    await expect
      .poll(() => observeCluster(cluster, baseline, racyEventUids), {
        timeout: 15_000,
        interval: 200,
        message: description,
      })
      .toEqual(expected[probe].observation);
    if (process.env.KUBELING_TEST_ROUNDS) process.stderr.write(`passed ${description}\n`);
    // The probe's objects would conflict with the next history. The next probe checks this reset too.
    await cluster.reset();
  }
});
