#!/bin/sh
# Provide the programs that the tests drive, Chromium and nginx. Usage: install_test_programs.sh BIN_FOLDER
set -eu
has() { command -v "$1" >/dev/null; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

has_browser() { [ -n "${CHROMIUM:-}" ] || has chromium-headless-shell || has chromium; }
if has_browser && has nginx; then exit 0; fi
if ! has apt-get; then
    echo "The tests need nginx and chromium on PATH. \$CHROMIUM can name another build of the browser." >&2
    exit 1
fi

as_root apt-get update -qq
has_browser || as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium-headless-shell fonts-dejavu-core
if ! has nginx; then
    # Unpacked, because installing the package would start a web server on every interface.
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    (cd "$work" && apt-get download -qq nginx && dpkg --extract nginx_*.deb .)
    cp "$work/usr/sbin/nginx" "$1/nginx"
fi
