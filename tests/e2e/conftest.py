import json
import os
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KBENCH_BUILD", ROOT / "build"))
FAMILIES = sorted(path.stem for path in (ROOT / "shapes").iterdir())
FIXTURE = ROOT / "tests/fixtures/result_v1.json"
CASES = ROOT / "tests/artifacts/cases"
PROBLEMS = ROOT / "tests/problems"
EXAMPLES = ["embedding", "topk", "residual_norm", "int4_gemv"]
TOY_SOURCE = """
#include <kbench/kbench.h>
#include "factor.h"
static_assert(FACTOR != 4, "four is too many");
static void launch(const kb::Call& call) {
  for (int64_t i = 0; i < call.size("N"); ++i) {
    call.tensor<float>("out")[i] = FACTOR * call.tensor<float>("x")[i];
    call.tensor<float>("total")[i] += call.tensor<float>("x")[i];
  }
}
KBENCH_IMPLEMENTATION(.kernel = "toy", .launch = launch)
"""

# A shell starts a background job with Ctrl-C ignored, and the tests of Ctrl-C would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The build's own package, which has the harness's library beside it.
sys.path.insert(0, str(BUILD / "python"))


def pytest_configure(config):
    config.addinivalue_line("markers", "timed: needs the card to itself")


def build_c_plugin(path, *flags):
    command = ["gcc", "-shared", "-fPIC", f"-I{ROOT}/src/include", *flags, ROOT / "tests/artifacts/toy.c"]
    subprocess.run([*command, "-o", path], check=True)


def failures(rows):
    return [
        (row["kernel"], row["shape"], row["impl"], row["message"]) for row in rows if row["status"] != "ok"
    ]


def check_schema(result):
    """Also holds that the schema lists every field that is written."""
    schema = json.loads((ROOT / "docs/result.schema.json").read_text())
    assert set(result) <= set(schema["properties"])
    assert all(set(row) <= set(schema["$defs"]["row"]["properties"]) for row in result["rows"])
    try:
        import jsonschema
    except ImportError:
        warnings.warn("results were not validated against the schema: install jsonschema", stacklevel=1)
        return
    jsonschema.validate(result, schema)


class Program:
    """A kbench binary, run in a test's own folder."""

    def __init__(self, path, folder, flags=()):
        self.path = path
        self.folder = folder
        self.flags = flags
        # kbench finds the Python that runs the tests.
        self.env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def start(self, *arguments, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        command = [self.path, *map(str, arguments), *self.flags]
        env = {**self.env, **(env or {})}
        return subprocess.Popen(command, cwd=self.folder, env=env, text=True, errors="replace", **options)

    def __call__(self, *arguments, status=0, **options):
        with self.start(*arguments, **options) as process:
            out, err = process.communicate(timeout=900)
        assert process.returncode == status, f"{out}\n{err}"
        return subprocess.CompletedProcess(arguments, status, out, err)

    def result(self, *arguments, **options):
        result = json.loads(self(*arguments, "--json-out", "-", **options).stdout)
        check_schema(result)
        return result

    def rows(self, *arguments, **options):
        return self.result(*arguments, **options)["rows"]

    def read(self, name):
        result = json.loads((self.folder / name).read_text())
        check_schema(result)
        return result

    def refusal(self, *arguments, **options):
        return self(*arguments, status=2, **options).stderr


@pytest.fixture(scope="session", autouse=True)
def compile_cache(tmp_path_factory):
    os.environ.setdefault("KBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def kbench(tmp_path):
    return Program(BUILD / "kbench", tmp_path)


@pytest.fixture
def fake(tmp_path):
    """The same command line on two fake GPUs, with the family `toy`."""
    return Program(BUILD / "tests/kbench_fake", tmp_path)


@pytest.fixture(scope="session")
def doctor():
    return subprocess.run([BUILD / "kbench", "doctor"], capture_output=True, text=True, check=False)


@pytest.fixture
def gpu(doctor, kbench):
    if doctor.returncode != 0:
        pytest.skip("needs a GPU")
    return kbench


@pytest.fixture
def record_figure(gpu, record_property):
    """For the table of the harness in docs/performance.md, which shows the range of a figure's values."""
    record_property("GPU", gpu.result("--kernel", "geglu", "--mode", "smoke", "--check-only")["device"])
    return lambda what, *values: record_property(what, " ".join(map(str, values)))


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture(params=["cpu", "gpu"])
def anywhere(request, kbench, tmp_path):
    return (
        request.getfixturevalue("gpu")
        if request.param == "gpu"
        else Program(kbench.path, tmp_path, ("--device", "cpu"))
    )
