"""kbench as it is installed, away from the checkout."""

import re
import shutil
import subprocess

import pytest
from conftest import BUILD, ROOT, Program


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("generator", ["TGZ", "DEB"])
def test_a_package_runs_and_compiles_a_starter(tmp_path, generator):
    if generator == "DEB" and not shutil.which("dpkg"):
        pytest.skip("needs dpkg")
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
    assert (prefix / "include/kbench/plugin.h").exists()
    assert "\\-\\-json\\-out" in (prefix / "share/man/man1/kbench.1").read_text()

    installed = Program(binary, tmp_path)
    installed("new", "--kernel", "geglu", "-o", "mine.cu")
    assert "mine " in installed("list", "--artifact", "mine.cu").stdout
    Program(prefix / "bin/kbench-nightly", tmp_path)(
        "--", "--device", "cpu", "--kernel", "conv1d", "--mode", "smoke", "--rounds", 2
    )
    assert (tmp_path / "out/nightly/report.html").exists()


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


def test_every_flag_is_in_the_manual():
    flags = set(re.findall(r"--[a-z][a-z-]+", output(BUILD / "kbench", "--help-all")))
    assert flags - set(re.findall(r"--[a-z][a-z-]+", (ROOT / "docs/cli.md").read_text())) == set()
