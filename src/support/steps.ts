import { traceStep } from './debug.ts';

/** One named step of a long operation. */
export interface Step {
  title: string;
  run(): Promise<unknown>;
}

/** Runs steps in order, and rejects with the first failure. */
export type StepRunner = (steps: Step[]) => Promise<void>;

export const runStepsInOrder: StepRunner = async (steps) => {
  for (const { title, run } of steps) await traceStep(title, run);
};
