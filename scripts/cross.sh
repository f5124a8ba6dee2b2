#!/bin/sh
# Compiles for other platforms with the oldest Rust that the crate supports, after scripts/cross-tools.sh.
# The addons that can be run here go to target/addons/. For the other platforms, the code is only checked.
set -eu
cd "$(dirname "$0")/.."
export PATH="$PWD/.peers/rust/bin:$PWD/.peers/zig/bin:$PATH" CARGO_TARGET_DIR=target/cross CARGO_PROFILE_DEV_DEBUG=0
cargo --version
mkdir -p target/addons

release() {
  node scripts/build.mjs --release --platform "$1" addon
  # Left in dist/, it would go into the next tarball.
  mv "dist/snowfeed.$1.node" target/addons/
  node scripts/check-addon.mjs "target/addons/snowfeed.$1.node"
}

check() { RUSTFLAGS='-D warnings' cargo-zigbuild check --locked --all-targets --target "$1"; }

release linux-arm64-gnu
check aarch64-apple-darwin
check x86_64-apple-darwin
# The C libraries are compiled against MinGW's headers, because Microsoft's cannot be had on Linux.
CC_x86_64_pc_windows_msvc='cargo-zigbuild zig cc -- -target x86_64-windows-gnu' check x86_64-pc-windows-msvc

# conda-forge has no standard library for these two, so it is built from its source.
export RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std,panic_unwind
release linux-x64-musl
LIBNODE_PATH=$PWD/.peers/node-windows \
  cargo-zigbuild rustc --release --locked --lib --crate-type cdylib --target x86_64-pc-windows-gnu
cp target/cross/x86_64-pc-windows-gnu/release/snowfeed.dll target/addons/snowfeed.win32-x64-msvc.node
