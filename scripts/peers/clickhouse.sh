#!/bin/sh
# Installs ClickHouse (as the library inside chdb, about 550 MB) and its Node client into .peers/clickhouse.
# A second run changes nothing.
set -eu
cd "$(dirname "$0")/../.."

packages='chdb@3.4.0 @clickhouse/client@1.25.0'
prefix=.peers/clickhouse
# Written last, so that an interrupted install is never taken for a finished one.
stamp=$prefix/installed

if [ "$(cat "$stamp" 2>/dev/null)" != "$packages" ]; then
  mkdir -p "$prefix"
  # shellcheck disable=SC2086 # one word a package
  npm install --prefix "$prefix" --silent --ignore-scripts --no-audit --no-fund --save-exact $packages
  echo "$packages" >"$stamp"
fi
echo "$packages are installed in $prefix"
