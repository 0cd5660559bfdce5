import type { SpecBuilder } from './builder.ts';
import { buildSchedulerSpec } from './kube-scheduler.ts';
import { hasKubernetesFeature } from './versions.ts';

const listPlugins = (...names: string[]) => names.map((name) => ({ name }));

const MOST_ALLOCATED = { name: 'NodeResourcesFit', args: { scoringStrategy: { type: 'MostAllocated' } } };

// The default topology spread outweighs bin packing. Constraints in a pod's own spec still apply.
const NO_DEFAULT_SPREAD = { name: 'PodTopologySpread', args: { defaultingType: 'List', defaultConstraints: [] } };
const SPREADING_PLUGINS = ['DefaultPodTopologySpread', 'SelectorSpread'];

export const buildBinPackingSchedulerSpec: SpecBuilder = (context) => {
  const hasStrategy = hasKubernetesFeature('schedulerScoringStrategy', context.version);
  const hasSpreadDefaults = hasKubernetesFeature('schedulerSpreadDefaults', context.version);
  const score = {
    enabled: hasStrategy ? undefined : listPlugins('NodeResourcesMostAllocated'),
    disabled: listPlugins(
      'NodeResourcesBalancedAllocation',
      ...(hasStrategy ? [] : ['NodeResourcesLeastAllocated']),
      ...(hasSpreadDefaults ? [] : SPREADING_PLUGINS),
    ),
  };
  const pluginConfig = [...(hasStrategy ? [MOST_ALLOCATED] : []), ...(hasSpreadDefaults ? [NO_DEFAULT_SPREAD] : [])];
  return buildSchedulerSpec(context, { plugins: { score }, pluginConfig });
};
