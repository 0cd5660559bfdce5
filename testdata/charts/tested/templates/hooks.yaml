apiVersion: v1
kind: Pod
metadata: { name: prepare, annotations: { helm.sh/hook: pre-install } }
spec: { restartPolicy: Never, containers: [{ name: prepare, image: "prepare:1" }] }
---
apiVersion: v1
kind: Pod
metadata: { name: pod-test, annotations: { helm.sh/hook: test-success } }
spec: { containers: [{ name: test, image: "test:1" }] }
---
apiVersion: batch/v1
kind: Job
metadata: { name: job-test, annotations: { helm.sh/hook: test } }
spec:
  backoffLimit: 0
  template:
    spec: { restartPolicy: Never, containers: [{ name: test, image: "test:1" }] }
