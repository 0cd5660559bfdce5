apiVersion: apps/v1
kind: Deployment
metadata: { name: controller-manager, namespace: system }
spec:
  template:
    spec:
      containers:
        - name: manager
          ports: [{ name: webhook-server, containerPort: 9443 }]
          volumeMounts: [{ name: webhook-certs, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true }]
      volumes: [{ name: webhook-certs, secret: { secretName: webhook-server-cert } }]
