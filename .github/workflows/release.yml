# A tag such as v1.2.3 publishes. A manual run from a branch does everything else.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64-gnu, target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, image: "node:22-slim" }
          - {
              platform: linux-x64-musl,
              target: x86_64-unknown-linux-musl,
              runner: ubuntu-24.04,
              image: "node:22-alpine",
            }
          - {
              platform: linux-arm64-gnu,
              target: aarch64-unknown-linux-gnu,
              runner: ubuntu-24.04-arm,
              image: "node:22-slim",
            }
          - {
              platform: linux-arm64-musl,
              target: aarch64-unknown-linux-musl,
              runner: ubuntu-24.04-arm,
              image: "node:22-alpine",
            }
          - { platform: darwin-arm64, target: aarch64-apple-darwin, runner: macos-15 }
          - { platform: darwin-x64, target: x86_64-apple-darwin, runner: macos-15-intel }
          - { platform: win32-x64-msvc, target: x86_64-pc-windows-msvc, runner: windows-2022 }
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      ADDON: dist/snowfeed.${{ matrix.platform }}.node
      PROGRAM: __test__/package/app/main.mjs
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: rustup update stable --no-self-update && rustup target add ${{ matrix.target }}
      - run: node scripts/build.mjs --release --platform ${{ matrix.platform }}
      - run: node scripts/check-addon.mjs "$ADDON"
      - name: Land rows
        if: ${{ !matrix.image }}
        run: node "$PROGRAM"
      - name: Land rows in a container
        if: ${{ matrix.image }}
        run: docker run --rm --network none --volume "$PWD:/app" --workdir /app ${{ matrix.image }} node "$PROGRAM"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: ${{ env.ADDON }}
          if-no-files-found: error

  publish:
    needs: [ci, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: actions/download-artifact@v4
        with:
          path: target/addons
          merge-multiple: true
      - run: node scripts/build.mjs bundles
      - run: node scripts/stage-release.mjs target/addons target/packages
      - name: Publish the platform packages, then the one that depends on them
        if: github.ref_type == 'tag'
        working-directory: target/packages
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "\${NPM_TOKEN}"
          version=${GITHUB_REF_NAME#v}
          if [[ $version == *-* ]]; then tag=next; else tag=latest; fi
          for name in snowfeed-* snowfeed; do
            # So that a run which failed half way can be repeated.
            if [ -n "$(npm view "$name@$version" version 2>/dev/null)" ]; then continue; fi
            npm publish "./$name" --provenance --access public --tag "$tag"
          done
