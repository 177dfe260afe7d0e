#!/bin/sh
# Install the package outside the checkout, from a wheel and from a git URL, and use it there.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
dev="${VENV:-$root/.venv}/bin"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$root/sample_data" artifacts

"$dev/python" -m build --outdir dist "$root" >build.log 2>&1 || { cat build.log; exit 1; }
"$dev/python" -m venv venv
for source in "$(echo dist/*.whl)" "git+file://$root"; do
    echo "Installing $source"
    venv/bin/pip uninstall --quiet --yes benchlens 2>/dev/null
    venv/bin/pip install --quiet "$source"
    venv/bin/benchlens summary artifacts --project executorch --commit latest | grep -q xnnpack_q8
    BENCHLENS_PROGRAM="$work/venv/bin/benchlens" "$dev/pytest" --quiet "$root/tests/browser/test_every_page.py"
done
