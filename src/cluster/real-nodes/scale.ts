import { buildSpecs } from '../../components/all.ts';
import type { Releases } from '../../components/builder.ts';
import { Issuer } from '../../pki/issuer.ts';
import type { ComponentSpec } from '../../spec/component.ts';
import { mapValues } from '../../support/records.ts';
import type { ControlPlane } from '../control-plane.ts';
import { listNodeSpecs } from './commands.ts';

/**
 * Gives each group of real nodes its size in `counts`, and returns the names of the removed nodes. It starts nothing,
 * and leaves the Node objects to the next join. Call it inside `runExclusively`.
 */
export async function resizeRealGroups(
  controlPlane: ControlPlane,
  counts: Map<string, number>,
  signal: AbortSignal,
): Promise<string[]> {
  const { runtime, record, settings, ephemeral } = controlPlane;
  const versions = mapValues(record.artifacts, ({ version }) => version);
  const input = { settings, ephemeral, releases: record.releases as Releases, versions, realNodeCounts: counts };
  const unplaced = buildSpecs(input);
  const isAdded = ({ name, node }: ComponentSpec) => node && !controlPlane.hasComponent(name);
  const removed = listNodeSpecs(controlPlane)
    .map(({ name }) => name)
    .filter((name) => !unplaced.some((spec) => spec.name === name));
  if (removed.length === 0 && !unplaced.some(isAdded)) return [];

  const artifacts = await runtime.resolveArtifacts(unplaced.filter(isAdded), { signal });
  const placed = buildSpecs(input, await runtime.placeComponents(unplaced, { signal }));
  const added: ComponentSpec[] = JSON.parse(JSON.stringify(placed.filter(isAdded)));
  new Issuer(controlPlane.pki).ensure(Object.assign({}, ...added.map(({ certificates }) => certificates)));
  await Promise.all(removed.map((name) => runtime.remove(name)));
  controlPlane.updateRecord({
    specs: [...record.specs.filter(({ name }) => !removed.includes(name)), ...added],
    artifacts: { ...record.artifacts, ...artifacts },
    fingerprints: Object.fromEntries(Object.entries(record.fingerprints).filter(([name]) => !removed.includes(name))),
  });
  return removed;
}
