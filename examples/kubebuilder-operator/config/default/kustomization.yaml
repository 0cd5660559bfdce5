namespace: backup-system
namePrefix: backup-
resources: [../crd, ../rbac, ../manager, ../webhook, ../certmanager]
patches:
  - path: manager_webhook_patch.yaml
replacements:
  - source: { kind: Service, name: webhook-service, fieldPath: metadata.name }
    targets:
      - select: { kind: Certificate }
        fieldPaths: [spec.dnsNames.0]
        options: { delimiter: ".", index: 0 }
      - select: { kind: CustomResourceDefinition }
        fieldPaths: [spec.conversion.webhook.clientConfig.service.name]
  - source: { kind: Service, name: webhook-service, fieldPath: metadata.namespace }
    targets:
      - select: { kind: Certificate }
        fieldPaths: [spec.dnsNames.0]
        options: { delimiter: ".", index: 1 }
      - select: { kind: CustomResourceDefinition }
        fieldPaths: [spec.conversion.webhook.clientConfig.service.namespace]
  - source: { kind: Issuer, fieldPath: metadata.name }
    targets:
      - select: { kind: Certificate }
        fieldPaths: [spec.issuerRef.name]
  - source: { kind: Certificate, fieldPath: metadata.namespace }
    targets:
      - select: { annotationSelector: cert-manager.io/inject-ca-from }
        fieldPaths: ["metadata.annotations.[cert-manager.io/inject-ca-from]"]
        options: { delimiter: /, index: 0 }
  - source: { kind: Certificate, fieldPath: metadata.name }
    targets:
      - select: { annotationSelector: cert-manager.io/inject-ca-from }
        fieldPaths: ["metadata.annotations.[cert-manager.io/inject-ca-from]"]
        options: { delimiter: /, index: 1 }
