import type { Settings } from '../config/schema/cluster.ts';
import type { ComponentSpec } from '../spec/component.ts';
import type { PlacementResolver } from '../spec/placement.ts';
import { UsageError } from '../support/errors.ts';
import { APISERVER, CONTROLLER_MANAGER, SCHEDULER } from '../support/names.ts';
import { formatSuggestion } from '../support/suggest.ts';
import { buildAdmissionSpec, isBinPackingActive, needsAdmissionServer } from './admission.ts';
import { buildBinPackingSchedulerSpec } from './bin-packing-scheduler.ts';
import type { Releases, SpecBuilder } from './builder.ts';
import { buildCustomComponentSpec } from './custom-component.ts';
import { buildEtcdSpec } from './etcd.ts';
import { buildApiserverSpec } from './kube-apiserver.ts';
import { buildControllerManagerSpec } from './kube-controller-manager.ts';
import { buildSchedulerSpec } from './kube-scheduler.ts';
import { buildPrometheusSpec } from './prometheus.ts';
import { listRealNodeBuilders } from './real-node.ts';
import { buildSimulatorSpec } from './simulator.ts';

export interface SpecInput {
  settings: Settings;
  ephemeral: boolean;
  releases: Releases;
  /** The version that each component's program reports, where known. */
  versions: Record<string, string | undefined>;
  /** The size of each group of real nodes, if it was scaled. */
  realNodeCounts?: Map<string, number>;
}

/** A placement for specs that are built only to determine their programs and ports. */
const PLACEHOLDER_PLACEMENT: PlacementResolver = () => ({
  getFilePath: (name) => name,
  getDataDirectory: () => 'data',
  listen: () => ({ host: 'localhost', port: 0 }),
  getPeerAddress: (component) => ({ host: component, port: 0 }),
  getHostnames: () => [],
});

function selectBuilders({ settings, realNodeCounts }: SpecInput, kubeVersion: string): [string, SpecBuilder][] {
  const builtIn: Record<string, SpecBuilder | false> = {
    etcd: buildEtcdSpec,
    [APISERVER]: buildApiserverSpec,
    [CONTROLLER_MANAGER]: buildControllerManagerSpec,
    [SCHEDULER]: buildSchedulerSpec,
    simulator: buildSimulatorSpec,
    'bin-packing-scheduler': isBinPackingActive(settings, kubeVersion) && buildBinPackingSchedulerSpec,
    admission: needsAdmissionServer(settings, kubeVersion) && buildAdmissionSpec,
  };
  // Last, since it scrapes all the others.
  const last: Record<string, SpecBuilder | false> = { prometheus: settings.prometheus.enabled && buildPrometheusSpec };
  const custom = Object.entries(settings.components)
    .filter(([name]) => !Object.hasOwn(builtIn, name) && !Object.hasOwn(last, name))
    .map(([name, each]): [string, SpecBuilder] => [
      name,
      each?.kind === 'scheduler' ? buildSchedulerSpec : buildCustomComponentSpec,
    ]);
  const nodes = listRealNodeBuilders(settings.nodes, realNodeCounts);
  return [...Object.entries(builtIn), ...custom, ...Object.entries(last), ...nodes].filter(
    (entry): entry is [string, SpecBuilder] => entry[1] && settings.components[entry[0]]?.enabled !== false,
  );
}

/** The version that the apiserver reports, or else the requested release. */
export const getKubeVersion = ({ releases, versions }: Pick<SpecInput, 'releases' | 'versions'>): string =>
  versions[APISERVER] ?? releases.kubernetes;

/** Builds the spec of every component that the settings enable. */
export function buildSpecs(input: SpecInput, getPlacement = PLACEHOLDER_PLACEMENT): ComponentSpec[] {
  const { settings, ephemeral, releases, versions } = input;
  const kubeVersion = getKubeVersion(input);
  const shared = { settings, ephemeral, releases, kubeVersion, etcdVersion: versions.etcd ?? releases.etcd };
  const specs: ComponentSpec[] = [];
  for (const [name, build] of selectBuilders(input, kubeVersion)) {
    const overrides = settings.components[name] ?? {};
    specs.push(
      build({
        ...shared,
        name,
        overrides,
        placement: getPlacement(name),
        version: versions[name] ?? kubeVersion,
        earlierSpecs: [...specs],
      }),
    );
  }
  const validated = new Set<string | undefined>();
  for (const spec of specs) validateDependencies(specs, [spec.name], validated);
  return specs;
}

function validateDependencies(specs: ComponentSpec[], chain: string[], validated: Set<string | undefined>): void {
  const names = specs.map(({ name }) => name);
  const last = chain.at(-1);
  if (validated.has(last)) return;
  for (const need of specs.find(({ name }) => name === last)?.needs ?? []) {
    if (!names.includes(need)) {
      throw new UsageError(
        `components.${last}.needs names ${need}, which this cluster does not run. ${formatSuggestion(need, names)}`,
      );
    }
    if (chain.includes(need)) {
      throw new UsageError(
        `These components form a dependency cycle: ${[...chain, need].join(' → ')}. Remove one of those needs.`,
      );
    }
    validateDependencies(specs, [...chain, need], validated);
  }
  validated.add(last);
}
