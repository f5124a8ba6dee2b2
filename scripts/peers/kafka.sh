#!/bin/sh
# Installs two Kafka clients, and builds Nisshi, a broker that speaks Kafka's protocol, which takes several minutes.
# A second run changes nothing.
set -eu
cd "$(dirname "$0")/../.."
. scripts/install.sh

# Nisshi needs a newer Rust than snowfeed does, so conda-forge lends one if the machine's own is too old.
from_crates_io() (
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  if [ "$(rustc --version | cut -d. -f2)" -lt 96 ]; then
    (prefix=$work/rust && from_conda rust=1.96.0)
    PATH=$work/rust/bin:$PATH
  fi
  CARGO_PROFILE_DEV_DEBUG=0 cargo install --quiet --locked --debug --root "$prefix" --target-dir "$work/target" \
    --no-default-features --features dynostore "$@"
)

install_peer from_npm kafka-clients kafkajs@2.2.4 @platformatic/kafka@1.35.0 \
  platformatic-2@npm:@platformatic/kafka@2.15.0
# Version 2 of @platformatic/kafka does not run on Node 20.
install_node 24
install_peer from_crates_io nisshi nisshi@0.8.1
