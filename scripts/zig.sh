#!/bin/sh
# Installs zig, which links the Linux release against an old glibc, into .peers/zig. Needs Python 3 with venv.
set -eu
cd "$(dirname "$0")/.."
. scripts/install.sh

install_peer from_pypi zig cargo-zigbuild==0.24.1 ziglang==0.15.2
