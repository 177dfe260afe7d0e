#!/bin/sh
# Install exactly the lowest version that pyproject.toml allows of each dependency, and run a short test.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$root"

"${PYTHON:-python3}" -m venv "$work/venv"
sed -nE 's/^(clickhouse = \[| +)"([a-z0-9-]+)>=([0-9.]+).*/\2==\3/p' pyproject.toml >"$work/lowest.txt"
"$work/venv/bin/pip" install --quiet --disable-pip-version-check --no-compile \
    --constraint "$work/lowest.txt" '.[clickhouse]' pytest pytest-xdist
# The script that draws the method needs the tools for pictures, which are not installed here.
"$work/venv/bin/pytest" --quiet -k "not method_is_explained" tests/cli/test_main.py tests/test_manual.py \
    tests/lowest_versions/check_pages.py
