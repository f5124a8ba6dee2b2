#!/bin/sh
# Installs the runtimes and checkers that `npm run test:package` runs, into .peers/. A second run changes nothing.
set -eu
cd "$(dirname "$0")/.."
. scripts/install.sh

install_peer from_npm package-tools jest@30.5.2 publint@0.3.25 @arethetypeswrong/cli@0.18.5
install_peer from_npm_with_scripts bun bun@1.5.0

for major in 20 22 24; do install_node "$major"; done

if has micromamba; then install_peer from_conda actionlint actionlint=1.7.12; fi
