resources: [../default]
# A kubelet would pull the tag `latest`.
images: [{ name: controller, newTag: dev }]
# Each reset waits for this probe. With the higher threshold, the pod still turns unready only after 30 s of failures.
patches:
  - target: { kind: Deployment }
    patch: |
      - { op: replace, path: /spec/template/spec/containers/0/readinessProbe/initialDelaySeconds, value: 0 }
      - { op: replace, path: /spec/template/spec/containers/0/readinessProbe/periodSeconds, value: 1 }
      - { op: add, path: /spec/template/spec/containers/0/readinessProbe/failureThreshold, value: 30 }
