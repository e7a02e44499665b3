#!/usr/bin/env bash
# Installs this checkout, TorchDR and tsnecuda into Ray's CUDA 12.9 image. Every version is fixed,
# so that a worker which starts hours after the head still matches it.
#
# deploy/install.sh [cuml]
set -euo pipefail
cd "$(dirname "$0")/.."

# Triton compiles a launcher in C.
command -v cc >/dev/null || { sudo apt-get update -qq && sudo apt-get install -y -qq gcc; }

# tsnecuda's wheel is linked against a GPU build of FAISS 1.9, which it does not carry.
if [ ! -e ~/faiss/lib/libfaiss.so ]; then
    CONDA_OVERRIDE_CUDA=12.9 conda create --yes --quiet --prefix ~/faiss \
        --override-channels --channel conda-forge 'libfaiss=1.9.*=*cuda*' 'cuda-version=12.9'
fi
echo ~/faiss/lib | sudo tee /etc/ld.so.conf.d/zz-faiss.conf >/dev/null
sudo ldconfig

if [ "${1:-}" = cuml ]; then
    # cuML holds four libraries back, for every method in this image.
    constraints=$(mktemp)
    grep -vE '^(numba|llvmlite|numpy|pandas|torch)==' constraints.txt >"$constraints"
    python -m pip install --quiet --constraint "$constraints" --editable '.[torchdr]' \
        cuml-cu13==26.10.0 numba==0.64.0 numpy==2.4.6 pandas==3.0.6 torch==2.15.0
else
    python -m pip install --quiet --constraint constraints.txt --editable '.[torchdr]'
fi
python -m pip install --quiet --no-deps tsnecuda==4.0.1+cu129 \
    --find-links https://tsnecuda.isx.ai/tsnecuda_stable.html
