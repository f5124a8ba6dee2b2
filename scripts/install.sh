# shellcheck shell=sh
# Sourced from the repository's root. `install_peer HOW NAME PACKAGE...` installs into .peers/NAME, unless it is there.

has() { command -v "$1" >/dev/null; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

from_debian() {
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

from_pypi() {
  python3 -m venv "$prefix"
  "$prefix/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
}

from_npm_with_scripts() {
  mkdir -p "$prefix"
  npm install --prefix "$prefix" --loglevel error --no-audit --no-fund --save-exact "$@"
}

from_npm() { from_npm_with_scripts --ignore-scripts "$@"; }

from_conda() { micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@"; }

install_peer() {
  how=$1
  prefix=$PWD/.peers/$2
  shift 2
  # A virtual environment breaks when its Python goes away.
  if [ -L "$prefix/bin/python" ] && ! "$prefix/bin/python" -c '' 2>/dev/null; then rm -f "$prefix/installed"; fi
  if [ "$(cat "$prefix/installed" 2>/dev/null)" != "$*" ]; then
    rm -rf "$prefix"
    "$how" "$@"
    # Written last, so that an interrupted install is never taken for a finished one.
    echo "$*" >"$prefix/installed"
  fi
  echo "Installed in $prefix: $*" >&2
}

install_node() {
  if has micromamba; then
    install_peer from_conda "node$1" "nodejs=$1"
  else
    install_peer from_npm_with_scripts "node$1" "node@$1"
  fi
}
