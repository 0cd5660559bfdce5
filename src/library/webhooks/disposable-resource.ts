import type { ControlPlane } from '../../cluster/control-plane.ts';
import { logIgnoredError } from '../../support/debug.ts';

export interface DisposableResource extends AsyncDisposable {
  /** Disposes of the resource, and resolves when it is no longer in effect. A reset does the same. */
  dispose(): Promise<void>;
}

type Step = () => unknown;

const outstanding = new Set<() => Promise<void>>();

/** A webhook that outlived this process would reject every matching request. */
function disposeOutstanding(): void {
  for (const dispose of outstanding) dispose().catch(logIgnoredError('Removing a webhook before exit'));
}

/**
 * Runs a set-up whose steps register undo actions. They run in reverse order if a later step fails, on dispose, before
 * a reset, or when the event loop is empty.
 */
export async function createDisposableResource<T extends object>(
  controlPlane: ControlPlane,
  setUp: (onUndo: (step: Step) => void) => Promise<T>,
  { keepOnReset = false } = {},
): Promise<T & DisposableResource> {
  const steps: Step[] = [];
  const undo = async () => {
    const failures: unknown[] = [];
    for (const step of steps.reverse()) await Promise.try(step).catch((error) => failures.push(error));
    if (failures.length) throw failures[0];
  };
  const result = await setUp((step) => steps.push(step)).catch(async (error) => {
    await undo().catch(logIgnoredError('Undoing a failed set-up'));
    throw error;
  });

  let disposal: Promise<void> | undefined;
  const dispose = () => {
    disposal ??= undo().finally(() => {
      forget();
      outstanding.delete(dispose);
      if (!outstanding.size) process.off('beforeExit', disposeOutstanding);
    });
    return disposal;
  };
  const forget = controlPlane.onReset(dispose, { keepOnReset });
  if (!outstanding.size) process.on('beforeExit', disposeOutstanding);
  outstanding.add(dispose);
  return { ...result, dispose, [Symbol.asyncDispose]: dispose };
}
