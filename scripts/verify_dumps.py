#!/usr/bin/env python3
"""Recomputes in PyTorch the outputs that `kbench --dump DIR` saved, and compares them. Needs no GPU."""

import argparse
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "src/python"))

from kbench._dumps import verify_all  # noqa: E402

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
paths = sorted(parser.parse_args().folder.glob("*.safetensors"))
if not paths:
    parser.error("that folder has no .safetensors files")
sys.exit(0 if verify_all(paths, ROOT / "kernels") else 1)
