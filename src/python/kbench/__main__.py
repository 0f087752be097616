"""The `kbench` command that pip installs. It only hands over to the binary."""

import importlib.util
import os
import sys
from pathlib import Path


def main() -> None:
    # Where this environment has no PyTorch, as under pipx, the default stays the python3 on PATH.
    if importlib.util.find_spec("torch"):
        os.environ.setdefault("KBENCH_PYTHON", sys.executable)
    os.execv(Path(__file__).with_name("bin") / "kbench", ["kbench", *sys.argv[1:]])


if __name__ == "__main__":
    main()
