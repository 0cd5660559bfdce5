apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: validating-webhook-configuration
  annotations: { cert-manager.io/inject-ca-from: CERTIFICATE_NAMESPACE/CERTIFICATE_NAME }
webhooks:
  - name: vbackup.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig: { service: { namespace: system, name: webhook-service, path: /validate } }
    rules: [{ apiGroups: [example.com], apiVersions: [v1], resources: [backups], operations: [CREATE, UPDATE] }]
