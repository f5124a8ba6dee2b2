#!/bin/sh
# Installs the outside programs that `npm run test:peers` runs, into .peers/. A second run changes nothing.
set -eu
cd "$(dirname "$0")/.."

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
