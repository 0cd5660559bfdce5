apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - plugins:
      score:
        disabled: [{ name: NodeResourcesBalancedAllocation }]
    pluginConfig:
      - name: NodeResourcesFit
        args: { scoringStrategy: { type: MostAllocated } }
      # The default spreading would outweigh the packing.
      - name: PodTopologySpread
        args: { defaultingType: List, defaultConstraints: [] }
