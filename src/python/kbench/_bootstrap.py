"""Runs the `main` of one of this package's modules, in a Python where the package need not be installed.

Usage: python _bootstrap.py MODULE [ARGUMENT...]
"""

import importlib.util
import os
import sys

if __name__ == "__main__":
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("kbench needs Python 3.10 or later")
    folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != folder]
    # By its path, since the folder above it may be another environment's site-packages.
    spec = importlib.util.spec_from_file_location("kbench", os.path.join(folder, "__init__.py"))
    assert spec and spec.loader
    sys.modules["kbench"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["kbench"])
    importlib.import_module("kbench." + sys.argv[1]).main(*sys.argv[2:])
