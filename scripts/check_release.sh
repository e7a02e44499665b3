#!/usr/bin/env bash
# Installs the committed projbench as a stranger would, with no extras, and runs it to a report.
#
# scripts/check_release.sh [wheel] [git]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
uv=$(realpath "$(command -v "${UV:-uv}")")
unset PYTHONPATH
(( $# )) || set -- wheel git

for route in "$@"; do
    mkdir "$work/$route"
    cd "$work/$route"
    "$uv" venv --quiet --python "$(cat "$checkout/.python-version")" environment
    case $route in
        wheel)
            git clone --quiet "$checkout" source
            "$uv" build --quiet --wheel --out-dir dist ./source
            rm -rf source
            package=$(echo dist/projbench-*.whl) ;;
        git) package="git+file://$checkout" ;;
        *) echo "Unknown route $route: choose wheel or git." >&2; exit 2 ;;
    esac
    "$uv" pip install --quiet --python environment --compile-bytecode \
        --constraint "$checkout/constraints.txt" "$package"
    environment/bin/projbench run --strict --out run >output 2>progress || { cat output progress; exit 1; }
    grep -q '<h2>Findings</h2>' run/report.html
    echo "$route: installed, and ran the quick suite to a report"
done
