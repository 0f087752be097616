"""What a failure and a table say, on the fake GPU."""

import os
import shlex

import pytest

QUICK = ("--iters", 2, "--rounds", 2)


def test_a_failure_is_printed_once_with_its_map(fake):
    run = fake(*QUICK, "--shape", "small", "--impl", "skips_tail", status=1)
    assert (run.stdout + run.stderr).count("in element 99") == 1
    assert "." * 33 + "#" in run.stderr


@pytest.mark.parametrize("impl", ["writes_zeros", "segfaults"])
def test_shrink_prints_a_command_that_still_fails(fake, impl):
    (row,) = fake.rows(*QUICK, "--shape", "large", "--impl", impl, "--shrink", status=1)
    (small,) = fake.rows(*shlex.split(row["shrunk_repro"])[1:], status=1)
    assert (small["status"], small["dims"]["N"]) == (row["status"], 1)


@pytest.mark.parametrize("columns", [50, 80, 200])
def test_the_table_fits_the_width_and_keeps_the_speedup(fake, columns):
    table = fake(*QUICK, env={"COLUMNS": str(columns)}).stdout
    assert max(len(line) for line in table.splitlines()[1:]) <= columns
    assert "2.50x" in table
    assert "GB/s" in table
    assert ("rel L2 error" in table) == (columns == 200)


def test_explain_says_how_to_allow_counters_and_gives_the_rest(fake, tmp_path):
    ncu = tmp_path / "bin/ncu"
    ncu.parent.mkdir()
    ncu.write_text("""#!/bin/sh
        for word; do case $word in --log-file=*) echo '==ERROR== ERR_NVGPUCTRPERM' >"${word#*=}" ;; esac; done
        echo "$LC_ALL" >locale
        shift $(($# - 2))
        exec "$@"
    """)
    ncu.chmod(0o755)
    (row,) = fake.rows(
        *QUICK,
        "--shape",
        "small",
        "--explain",
        env={"PATH": f"{ncu.parent}:{os.environ['PATH']}", "CUDACXX": "", "LC_ALL": "de_DE.UTF-8"},
    )
    assert (tmp_path / "locale").read_text() == "C\n"
    assert "NVreg_RestrictProfilingToAdminUsers=0" in row["warnings"][-1]
    assert "of its launch floor" in row["findings"][0]


def test_the_sanitizer_runs_without_core_dumps_which_would_hide_its_findings(fake, tmp_path):
    sanitizer = tmp_path / "bin/compute-sanitizer"
    sanitizer.parent.mkdir()
    sanitizer.write_text("""#!/bin/sh
        env >environment
        while [ "${1#--}" != "$1" ]; do
          [ "$1" = --log-file ] && : >"$2"
          shift 2
        done
        exec "$@"
    """)
    sanitizer.chmod(0o755)
    env = {"PATH": f"{sanitizer.parent}:{os.environ['PATH']}", "CUDACXX": "", "CUDA_COREDUMP_FILE": "core"}
    (row,) = fake.rows("--shape", "small", "--sanitize", env=env)
    assert row["status"] == "ok"
    assert "CUDA_COREDUMP_FILE" not in (tmp_path / "environment").read_text()
