import type * as z from 'zod';
import { UsageError } from '../support/errors.ts';
import type { StoredRule } from '../support/simulation.ts';
import type { podRuleSchema } from './schema/simulation.ts';

/** Replaces the paths in `creates` with the objects in those files, because the simulator cannot read them. */
export async function resolvePodRule(rule: z.output<typeof podRuleSchema>): Promise<StoredRule & typeof rule> {
  if (!rule.creates) return { ...rule, creates: undefined };
  const { readManifests } = await import('../kube/manifests.ts');
  const resolveKubectl = () =>
    Promise.reject(
      new UsageError('`creates` does not build kustomizations. Give it the output of `kubectl kustomize`.'),
    );
  const creates = await readManifests(rule.creates, { resolveKubectl });
  const unnamed = creates.find(({ metadata }) => !metadata.name);
  if (unnamed) throw new UsageError(`A ${unnamed.kind} in \`creates\` has generateName. Give it a metadata.name.`);
  return { ...rule, creates };
}
