#!/bin/sh
# Installs Snowflake's Node driver into .peers/, for the test of PUT. A second run changes nothing.
set -eu
cd "$(dirname "$0")/../.."

driver='snowflake-sdk@3.4.1'
prefix=.peers/snowflake-sdk
if [ "$(cat "$prefix/installed" 2>/dev/null)" != "$driver" ]; then
  mkdir -p "$prefix"
  npm install --prefix "$prefix" --silent --ignore-scripts --no-audit --no-fund --save-exact "$driver"
  # Written last, so that an interrupted install is never taken for a finished one.
  echo "$driver" >"$prefix/installed"
fi
echo "$driver is installed in $prefix"
