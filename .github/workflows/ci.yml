name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    # Later images forbid the user namespaces that isolate the peer tests.
    runs-on: ubuntu-22.04
    # The platform tests take their tools from Debian 12. The peer tests need the privilege to make namespaces.
    container: { image: "rust:bookworm", options: --privileged --init }
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run
