import type { TestRunContext } from '../library/testing/test-run.ts';

declare module 'vitest' {
  interface ProvidedContext {
    kubeling?: TestRunContext;
  }
}

export type { TestRunContext };
