#!/bin/sh
# Installs the outside programs that `npm run test:peers` runs, into .peers/. A second run changes nothing.
# On Debian it first installs the system packages that are missing, which takes root or sudo.
set -eu
cd "$(dirname "$0")/.."

PATH=$PATH:/usr/sbin:/sbin:$PWD/.peers/bin

has() { command -v "$1" >/dev/null; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

if has apt-get; then
  missing=
  has ip || missing="$missing iproute2"
  has unshare || missing="$missing util-linux"
  python3 -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"
  if [ -n "$missing" ]; then
    as_root apt-get update -qq
    # shellcheck disable=SC2086 # one word a package
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
  fi

  # Unpacked and not installed, because the prometheus package starts a server.
  if ! has promtool; then
    apt-cache show prometheus >/dev/null 2>&1 || as_root apt-get update -qq
    # Later releases give promtool a package of its own.
    if apt-cache show promtool 2>/dev/null | grep -q '^Package:'; then package=promtool; else package=prometheus; fi
    unpacked=$(mktemp -d)
    trap 'rm -rf "$unpacked"' EXIT
    (cd "$unpacked" && apt-get download -qq "$package" && dpkg -x ./*.deb .)
    mkdir -p .peers/bin
    mv "$unpacked/usr/bin/promtool" .peers/bin/promtool.partial
    mv .peers/bin/promtool.partial .peers/bin/promtool
  fi
fi
if has promtool; then
  echo "promtool is at $(command -v promtool)"
else
  echo 'promtool is missing: install Prometheus to check the metrics text.' >&2
fi

sdk='snowpipe-streaming==1.9.1'
venv=.peers/python
# Written last, so that an interrupted install is never taken for a finished one.
stamp=$venv/installed

if [ "$(cat "$stamp" 2>/dev/null)" != "$sdk" ] || ! "$venv/bin/python" -c '' 2>/dev/null; then
  python3 -m venv --clear "$venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$sdk"
  echo "$sdk" >"$stamp"
fi
echo "$sdk is installed in $venv"

sqlfluff='sqlfluff==4.5.0'
venv=.peers/sqlfluff
if [ "$(cat "$venv/installed" 2>/dev/null)" != "$sqlfluff" ] || ! "$venv/bin/python" -c '' 2>/dev/null; then
  python3 -m venv --clear "$venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$sqlfluff"
  echo "$sqlfluff" >"$venv/installed"
fi
echo "$sqlfluff is installed in $venv"

duckdb='@duckdb/node-api@2.0.0-r.1'
prefix=.peers/duckdb
if [ "$(cat "$prefix/installed" 2>/dev/null)" != "$duckdb" ]; then
  mkdir -p "$prefix"
  npm install --prefix "$prefix" --silent --ignore-scripts --no-audit --no-fund --save-exact "$duckdb"
  echo "$duckdb" >"$prefix/installed"
fi
echo "$duckdb is installed in $prefix"
