#!/usr/bin/env bash
# Installs this checkout, TorchDR and tsnecuda into Ray's CUDA 12.9 image. Every version is fixed,
# so that a worker which starts hours after the head still matches it.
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

python -m pip install --quiet --constraint constraints.txt --editable '.[torchdr]'
python -m pip install --quiet --no-deps tsnecuda==4.0.1+cu129 \
    --find-links https://tsnecuda.isx.ai/tsnecuda_stable.html
