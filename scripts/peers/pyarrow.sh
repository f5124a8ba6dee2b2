#!/bin/sh
# Installs pyarrow, which writes the Parquet types and encodings that DuckDB cannot. A second run changes nothing.
set -eu
cd "$(dirname "$0")/../.."
. scripts/install.sh

install_peer from_pypi pyarrow pyarrow==27.0.0
