#!/usr/bin/env bash
# Builds a wheel from this repository's git URL, and tries it in a new environment away from the checkout.
# Usage: tests/pip_install.sh [WHEEL]   (with one, nothing is built)
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
wheel=${1:+$(realpath "$1")}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

python3 -m venv env
env/bin/pip install --quiet "${wheel:-git+file://$root}"
env/bin/kbench --device cpu --kernel geglu --mode smoke --check-only

# The caller's PyTorch spares a download of several gigabytes.
python3 -c 'import pathlib, torch; print(pathlib.Path(torch.__file__).parents[1])' >"$(echo env/lib/*/site-packages)/torch.pth"
device=$(env/bin/python -c 'import torch; print("cuda" if torch.cuda.is_available() else "cpu")')
sed -n '/^import kbench/,/^print/p' "$root/README.md" | sed "s/\"cuda\"/\"$device\"/" | env/bin/python | grep '1 ok'
env/bin/kbench --problem "$root/tests/problems/same_helper/ref.py" --impl torch_eager --device cpu --check-only
