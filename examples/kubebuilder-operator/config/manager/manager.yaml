apiVersion: v1
kind: Namespace
metadata: { name: system }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: controller-manager, namespace: system }
spec:
  selector: { matchLabels: { control-plane: controller-manager } }
  template:
    metadata: { labels: { control-plane: controller-manager } }
    spec:
      serviceAccountName: controller-manager
      securityContext: { runAsNonRoot: true }
      containers:
        - name: manager
          image: controller:latest
          command: [node, /app/main.ts]
          args: [--leader-elect, "--health-probe-bind-address=:8081"]
          livenessProbe: { httpGet: { path: /healthz, port: 8081 }, initialDelaySeconds: 15, periodSeconds: 20 }
          readinessProbe: { httpGet: { path: /readyz, port: 8081 }, initialDelaySeconds: 5, periodSeconds: 10 }
