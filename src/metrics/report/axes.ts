const TIME_STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200];
const DAY = 86_400;

const listMultiples = (step: number, count: number) => Array.from({ length: count + 1 }, (_, index) => index * step);

/** Returns at most five round ticks from zero. The last is at or above `peak`. */
export function computeValueTicks(peak: number, { least, binary }: { least: number; binary?: boolean }): number[] {
  const minimumStep = Math.max(peak / 5, least);
  const unit = binary ? 1024 ** Math.floor(Math.log2(minimumStep) / 10) : 1;
  const decade = unit * 10 ** Math.floor(Math.log10(minimumStep / unit));
  const step = decade * ([1, 2, 5].find((factor) => factor * decade >= minimumStep) ?? 10);
  return listMultiples(step, Math.max(1, Math.ceil(peak / step)));
}

/** Returns at most five round ticks from zero, up to `seconds`. */
export function computeTimeTicks(seconds: number): number[] {
  const step = TIME_STEPS.find((each) => seconds / each < 6) ?? DAY * Math.ceil(seconds / 5 / DAY);
  return listMultiples(step, Math.floor(seconds / step));
}
