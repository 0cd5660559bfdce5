certManager: true
nodes: [{ real: true }]
images: [controller:dev]
manifests: [config/image]
