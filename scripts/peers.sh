#!/bin/sh
# Installs the outside programs that `npm run test:peers` runs, into .peers/. A second run changes nothing.
# On Debian it first installs the system packages that are missing, which takes root or sudo.
set -eu
cd "$(dirname "$0")/.."
. scripts/install.sh

PATH=$PATH:/usr/sbin:/sbin:$PWD/.peers/bin

if has apt-get; then
  missing=
  has ip || missing="$missing iproute2"
  has unshare || missing="$missing util-linux"
  python3 -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"
  # shellcheck disable=SC2086 # one word a package
  [ -z "$missing" ] || from_debian $missing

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

install_peer from_pypi python snowpipe-streaming==1.9.1
install_peer from_pypi sqlfluff sqlfluff==4.5.0
install_peer from_npm duckdb @duckdb/node-api@2.0.0-r.1
install_peer from_npm libraries long@5.3.2 bson@6.9.1 decimal.js@10.6.0 big.js@7.0.1 @js-temporal/polyfill@0.5.1 \
  pino@10.4.0 winston@3.19.0 hono@4.13.28 @hono/standard-validator@0.4.1 @standard-schema/spec@1.1.0
install_peer from_npm vitest vitest@4.1.12

for script in scripts/peers/*.sh; do sh "$script"; done
