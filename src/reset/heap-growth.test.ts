import { expect, test } from 'vitest';
import { HeapGrowth } from './heap-growth.ts';

test.for([
  { samplesMb: [], needsRestart: false },
  { samplesMb: [900], needsRestart: false },
  { samplesMb: [120, 250], needsRestart: false },
  { samplesMb: [120, 200, 290], needsRestart: true },
  { samplesMb: [120, 290, 200], needsRestart: false },
  { samplesMb: [500, 990], needsRestart: false },
  { samplesMb: [900, 500, 1010], needsRestart: true },
])('heap sizes of $samplesMb MiB need a restart: $needsRestart', ({ samplesMb, needsRestart }) => {
  const growth = new HeapGrowth();
  for (const sampleMb of samplesMb) growth.addSample(sampleMb * 2 ** 20);
  expect(growth.needsRestart).toBe(needsRestart);
});
