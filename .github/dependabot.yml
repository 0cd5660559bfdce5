version: 2
updates:
  - package-ecosystem: npm
    directories: [/, /examples/operator]
    schedule: { interval: weekly }
    versioning-strategy: increase
    groups:
      minor-and-patch: { update-types: [minor, patch] }
  - package-ecosystem: github-actions
    directory: /
    schedule: { interval: weekly }
