// Takes measurements in turns, and prints their medians and ratios.

/** Measured values by name. */
export type Figures = Record<string, number>;

export async function measureMs(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function computeMedian(values: number[]): number {
  const sorted = values.toSorted((left, right) => left - right);
  return (Number(sorted[(sorted.length - 1) >> 1]) + Number(sorted[sorted.length >> 1])) / 2;
}

/**
 * Runs each contender once a round, so that a slow minute of the machine touches all alike. A contender gives an object of
 * figures. Returns the median of each figure, by its name.
 */
export async function measureInTurns(
  rounds: number,
  contenders: (() => Promise<Figures>)[],
  { warmUp = true } = {},
): Promise<Figures> {
  const samples: Record<string, number[]> = {};
  for (let round = warmUp ? -1 : 0; round < rounds; round++) {
    for (const contender of contenders) {
      const figures = await contender();
      if (round >= 0)
        for (const [name, value] of Object.entries(figures)) samples[name] = [...(samples[name] ?? []), value];
    }
  }
  return Object.fromEntries(Object.entries(samples).map(([name, values]) => [name, computeMedian(values)]));
}

const formatNumber = (value: number) =>
  (Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(value < 10 ? 2 : 3))).toLocaleString('en');
const formatTarget = (met: boolean, target: string) => `target ${target}: ${met ? 'met' : 'MISSED'}`;

export const printHeading = (title: string): void => console.log(`\n${title}`);

export function printFigure(
  name: string,
  value: number,
  unit = 'ms',
  {
    atMost,
    note = atMost === undefined ? '' : formatTarget(value <= atMost, `≤ ${formatNumber(atMost)}`),
  }: { atMost?: number; note?: string } = {},
): void {
  console.log(`  ${name.padEnd(62)}${formatNumber(value).padStart(8)} ${unit.padEnd(4)} ${note}`.trimEnd());
}

/** A time, with how many times as fast it is as another's. */
export function printComparison(name: string, ms: number, peer: string, peerMs: number, target?: number): void {
  const ratio = peerMs / ms;
  const judged = target ? `, ${formatTarget(ratio >= target, `${target}×`)}` : '';
  printFigure(name, ms, 'ms', { note: `${ratio.toFixed(ratio < 10 ? 2 : 0)}× ${peer}${judged}` });
}
