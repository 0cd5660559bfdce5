name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # Debian's own packages give the Docker engine, containerd and Chromium, and the test sandboxes need namespaces.
    container:
      image: node:26-bookworm
      options: --privileged --init --cgroupns=host --volume /tmp
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: npm test
