apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backups.example.com
  annotations: { cert-manager.io/inject-ca-from: CERTIFICATE_NAMESPACE/CERTIFICATE_NAME }
spec:
  group: example.com
  scope: Namespaced
  names: { kind: Backup, plural: backups }
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: { service: { namespace: system, name: webhook-service, path: /convert } }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [schedule, retentionDays]
              properties: { schedule: { type: string }, retentionDays: { type: integer } }
            status: { type: object, properties: { cronJob: { type: string } } }
    - name: v1beta1
      served: true
      storage: false
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [cron, keep]
              properties: { cron: { type: string }, keep: { type: string, pattern: "^[0-9]+d$" } }
            status: { type: object, properties: { cronJob: { type: string } } }
