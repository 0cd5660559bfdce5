certManager: true
manifests: [config/default]
