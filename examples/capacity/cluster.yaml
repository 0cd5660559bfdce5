nodes:
  - { name: general, count: 12, cpu: 8, memory: 32Gi, zones: [a, b, c] }
manifests: [workloads.yaml]
