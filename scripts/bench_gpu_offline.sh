#!/usr/bin/env bash
# `make bench-gpu` for a machine with no network, from the bundle that `make gpu-bundle` packed.
#
# scripts/bench_gpu_offline.sh [--rehearse] [CASE...]
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tar -xJf .gpu-bundle/site.tar.xz -C "$work"
export PYTHONPATH=$PWD/src:$work PROJBENCH_DATA=$PWD/.gpu-bundle PYTHONUNBUFFERED=1
"${PYTHON:-python3}" -m bench.gpu "$@"
