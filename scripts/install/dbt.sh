#!/usr/bin/env bash
# The releases of dbt before and after the one in constraints.txt, each for DuckDB.
set -efuo pipefail
cd "$(dirname "$0")/../.."

in_python() {
  .venv/bin/uv venv -q --clear --python .venv/bin/python "$home"
  # 1.12's experimental parser downloads a binary while it builds, and is only used on request.
  .venv/bin/uv pip install -q --python "$home/bin/python" \
    --excludes <(echo dbt-core-experimental-parser) "$@"
}

# dbt 2. Its later releases download their binary while they build.
in_rust() {
  rm -rf "$home"
  micromamba create -q -y -p "$home" -c conda-forge "$2"
  .venv/bin/uv pip install -q --python .venv/bin/python --prefix "$home" "$1"
  mv "$home/bin/dbt" "$home/bin/engine"
  cat >"$home/bin/dbt" <<END
#!/bin/sh
# With DuckDB's library at hand, dbt downloads no driver.
LD_LIBRARY_PATH="$home/lib" DBT_DISABLE_VERSION_CHECK=1 exec "$home/bin/engine" "\$@"
END
  chmod +x "$home/bin/dbt"
}

release() {
  home="$HOME/.cache/troth-tests/dbt-$1"
  shift
  [ "$(cat "$home/installed" 2>/dev/null)" = "$*" ] && return
  "$@"
  echo "$*" >"$home/installed"
}

for minor in 1.8 1.9 1.10; do
  release $minor in_python "dbt-core~=$minor.0" "dbt-duckdb~=$minor.0" "duckdb<2"
done
release 1.12 in_python dbt-core==1.12.8 $(grep -E '^(dbt-)?duckdb==' constraints.txt)
release 2 in_rust dbt-core==2.0.0a4 libduckdb=1.5.1
