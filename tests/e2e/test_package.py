"""kbench as it is installed, away from the checkout."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from conftest import BUILD, PROBLEMS, ROOT, Program


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("generator", ["TGZ", "DEB"])
def test_a_package_runs_and_compiles_a_starter(tmp_path, generator):
    if generator == "DEB" and not shutil.which("dpkg-shlibdeps"):
        pytest.skip("needs dpkg-dev")
    output("cpack", "-G", generator, "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path / "package")
    (package,) = (tmp_path / "package").glob("kbench*")
    output(
        *(
            ("dpkg", "-x", package, tmp_path)
            if generator == "DEB"
            else ("tar", "-xf", package, "-C", tmp_path)
        )
    )
    (binary,) = tmp_path.glob("*/bin/kbench")
    prefix = binary.parents[1]
    assert (prefix / "include/kbench/kbench.h").exists()
    assert "\\-\\-json\\-out" in (prefix / "share/man/man1/kbench.1").read_text()

    (runpath,) = re.findall(r"runpath: \[(.*)\]", output("readelf", "-d", binary))
    assert "" not in runpath.split(":")
    if generator == "DEB":
        assert re.search(r"libc6 \(>= 2\.\d+\)", output("dpkg-deb", "--field", package, "Depends"))

    installed = Program(binary, tmp_path)
    installed("new", "--kernel", "geglu", "-o", "mine.cu")
    assert "mine " in installed("list", "--artifact", "mine.cu").stdout
    installed("nightly", "--", "--device", "cpu", "--kernel", "conv1d", "--mode", "smoke", "--rounds", 2)
    assert (tmp_path / "out/nightly/report.html").exists()

    pytest.importorskip("torch")
    problem = (
        "--problem",
        PROBLEMS / "same_helper/ref.py",
        "--impl",
        "torch_eager",
        "--python",
        sys.executable,
    )
    assert "1 ok" in installed(*problem, "--device", "cpu", "--check-only").stdout


def test_the_readmes_python_example(device):
    pytest.importorskip("torch")
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    command = [sys.executable, "-c", example.replace('"cuda"', f'"{device}"')]
    assert "1 ok" in subprocess.check_output(
        command, env={**os.environ, "PYTHONPATH": BUILD / "python"}, text=True
    )


@pytest.mark.parametrize(
    ("words", "offered"),
    [("co", ["compare"]), ("--kernel conv1d,fp8_m", ["conv1d,fp8_mlp"]), ("--shape pi0", ["pi05_decoder"]),
     ("--impl sta", ["staged_v1"]), ("compare --thr", ["--threshold"])],
)  # fmt: skip
def test_bash_completion(words, offered):
    script = """source "$1"; COMP_WORDS=("${@:2}"); COMP_CWORD=$(($# - 2))
                _kbench "$2" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    assert (
        output(
            "bash",
            "-c",
            script,
            "bash",
            ROOT / "scripts/package/completion.bash",
            BUILD / "kbench",
            *words.split(),
        ).split()
        == offered
    )


def test_the_builds_own_runpath_has_no_empty_entry():
    (runpath,) = re.findall(r"runpath: \[(.*)\]", output("readelf", "-d", BUILD / "kbench"))
    assert "" not in runpath.split(":")


def test_a_plain_cmake_build_has_machine_code_for_every_card(tmp_path):
    output("cmake", "-S", ROOT, "-B", tmp_path, "-DKBENCH_TESTS=OFF")
    targets = set(re.findall(r"code=(sm_\w+)", (tmp_path / "compile_commands.json").read_text()))
    assert targets == {"sm_80", "sm_86", "sm_89", "sm_90", "sm_90a", "sm_100", "sm_120"}


def test_every_flag_is_in_the_manual():
    flags = set(re.findall(r"--[a-z][a-z-]+", output(BUILD / "kbench", "--help-all")))
    assert flags - set(re.findall(r"--[a-z][a-z-]+", (ROOT / "docs/cli.md").read_text())) == set()
