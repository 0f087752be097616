import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KBENCH_BUILD", ROOT / "build"))
FAMILIES = sorted(path.stem for path in (ROOT / "shapes").iterdir())
FIXTURE = ROOT / "tests/fixtures/result_v1.json"


def check_schema(result):
    """Also holds that the schema lists every field that is written."""
    schema = json.loads((ROOT / "docs/result.schema.json").read_text())
    assert set(result) <= set(schema["properties"])
    assert all(set(row) <= set(schema["$defs"]["row"]["properties"]) for row in result["rows"])
    try:
        import jsonschema
    except ImportError:
        return  # test_real_output_matches_the_schema reports this as a skip
    jsonschema.validate(result, schema)


class Program:
    """A kbench binary, run in a test's own folder."""

    def __init__(self, path, folder):
        self.path = path
        self.folder = folder
        self.env = dict(os.environ)

    def start(self, *arguments, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        command = [self.path, *map(str, arguments)]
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
    """The same command line on two fake cards, with the family `toy`."""
    return Program(BUILD / "tests/kbench_fake", tmp_path)


@pytest.fixture(scope="session")
def doctor():
    return subprocess.run([BUILD / "kbench", "doctor"], capture_output=True, text=True, check=False)


@pytest.fixture
def gpu(doctor, kbench):
    if doctor.returncode != 0:
        pytest.skip("needs a GPU")
    return kbench
