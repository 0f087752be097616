"""The real nightly, on the fake GPU."""

import json
import os
import re
import resource
import shutil
import subprocess
import warnings

import pytest
from browser import probe
from conftest import PROBLEMS, ROOT

QUICK = ("--iters", 2, "--rounds", 4)


def page_data(folder):
    page = (folder / "report.html").read_text()
    return json.loads(re.search(r'application/json">(.*?)</script>', page)[1])


@pytest.fixture
def night(fake, tmp_path):
    """Runs one night, and holds the page to its exit status."""

    def run(slowdown, status, *flags, sweep=QUICK, **env):
        own = ("nightly", "--dir", "nights", "--commit", "c", *flags)
        env["TOY_KERNEL_SLOWDOWN"] = str(slowdown)
        finished = fake(*own, "--", *sweep, env=env, status=status)
        if shutil.which("chromium"):
            gate, red_rows = probe(
                tmp_path / "nights/report.html",
                """return [document.querySelector(".tile").textContent,
                           document.querySelectorAll(".row .bad").length];""",
            )
            assert gate == f"{'failed' if status else 'passed'}the nightly gate, exit {status}"
            assert (red_rows > 0) == (status in (1, 4))
        else:
            warnings.warn("the nightly's page was not checked: install Chromium", stacklevel=1)
        return finished

    return run


def test_a_creep_of_three_percent_a_night_is_caught_by_the_third(night):
    night(1, 0)
    night(1.03, 0)
    assert "| slower |" in night(1.03**2, 4).stdout


def test_a_slowdown_fails_until_it_is_accepted_and_a_gain_is_kept(night):
    night(1, 0)
    night(1.2, 4)
    night(1.2, 4)
    night(1.2, 0, "--accept")
    night(1.2, 0)
    night(1, 0)
    night(1.2, 4)


def test_a_row_is_held_against_an_accepted_night_that_was_no_worse(night):
    night(1, 0)
    night(1.04, 0, "--accept")
    night(1.08, 0)
    night(1.12, 4)


def test_a_night_that_proves_nothing_is_no_reference(night):
    night(1, 0)
    night(2, 0, sweep=("--check-only",))
    night(2, 4)


@pytest.mark.parametrize("slowdown", [1.4, 11])
def test_a_single_round_is_measured_again_and_fails_every_night(night, slowdown):
    sweep = ("--iters", 2, "--rounds", 1)
    night(1, 0, sweep=sweep)
    assert "measuring again" in night(slowdown, 4, sweep=sweep).stderr
    night(slowdown, 4, sweep=sweep)


def test_a_first_night_that_proves_nothing_hides_no_later_loss(night):
    night(1, 0, sweep=("--iters", 2, "--rounds", 1))
    night(1, 0)
    night(2, 4)


def test_a_stray_sample_neither_raises_an_alarm_nor_hides_a_loss(night):
    sweep = ("--iters", 2, "--rounds", 10, "--impl", "strays")
    night(1, 0, sweep=sweep)
    assert "2 same" in night(1, 0, sweep=sweep).stdout
    night(1.1, 4, sweep=sweep)


def test_both_sides_may_slow_down_only_with_the_machine(night):
    night(1, 0)
    assert "the floor shows no such change" in night(2, 4, TOY_BASELINE_SLOWDOWN="2").stdout
    night(1, 0, TOY_MACHINE_SLOWDOWN="2")
    night(2, 4)


def test_slower_code_that_both_sides_import_fails(kbench, tmp_path):
    pytest.importorskip("torch")
    shutil.copytree(PROBLEMS / "shared_slowdown", tmp_path, dirs_exist_ok=True)
    nightly = (
        "nightly",
        "--",
        "--problem",
        "ref.py",
        "--artifact",
        "sol.py",
        "--device",
        "cpu",
        "--max-time",
        0.3,
    )
    kbench(*nightly)
    common = tmp_path / "common.py"
    common.write_text(common.read_text().replace("0.0002", "0.001"))
    assert "| slower |" in kbench(*nightly, status=4).stdout


def test_a_row_that_goes_missing_or_comes_wrong_fails(night):
    night(1, 0)
    night(1, 4, sweep=(*QUICK, "--shape", "small"))
    night(1, 0, "--accept", sweep=(*QUICK, "--shape", "small"))
    night(1, 4, sweep=(*QUICK, "--shape", "small", "--impl", "tuned,writes_nan"))
    night(1, 1, "--accept", sweep=(*QUICK, "--shape", "small", "--impl", "tuned,writes_nan"))


def test_a_night_on_which_nothing_could_run_is_no_reference(night):
    night(1, 0)
    night(1, 3, "--accept", sweep=("--impl", "picky"))
    night(2, 4)


def test_a_new_card_points_to_accept(night):
    night(1, 0)
    assert "--accept" in night(1, 2, TOY_CARD="Other").stderr
    night(3, 0, "--accept", TOY_CARD="Other")
    night(3, 0, TOY_CARD="Other")


def test_a_released_folder_carries_on(night, tmp_path):
    """Its nights were at 1, then 1.2, which was accepted, and then 1.5, which failed."""
    shutil.copytree(ROOT / "tests/fixtures/nightly_v1", tmp_path / "nights")
    night(1.5, 4)
    assert "2 same" in night(1.2, 0).stdout
    assert (tmp_path / "nights/last-good").read_text().strip().endswith("-c.2")
    assert len(page_data(tmp_path / "nights")["runs"]) == 5


def test_a_deleted_reference_points_to_accept(night, tmp_path):
    (tmp_path / "nights").mkdir()
    (tmp_path / "nights/last-good").write_text("gone\n")
    assert "--accept" in night(1, 2).stderr
    night(1, 0, "--accept")
    night(2, 4)


def test_standard_output_is_markdown_whose_table_ends_before_the_last_line(night):
    blocks = night(1, 0).stdout.split("\n\n")
    assert [block[0] for block in blocks] == ["*", "|", "n"]
    assert all(line.startswith("|") for line in blocks[1].splitlines())


def test_a_night_cut_short_resumes_and_does_not_block_another_sweep(fake, tmp_path):
    flags = (
        "nightly",
        "--dir",
        "nights",
        "--kbench",
        fake.path,
        "--commit",
        "a",
        "--",
        *QUICK,
        "--dims",
        "N=1:7",
    )
    full_disk = fake.refusal(
        *flags, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
    )
    assert "the same command resumes this night" in full_disk
    assert "-a.2 has verdict 0" in fake(*flags, "--seed", 1).stdout
    resumed = fake(*flags)
    assert "-a has verdict 0" in resumed.stdout
    assert re.search(r"[1-9]\d* rows are done", resumed.stderr)


def test_nightly_runs_on_a_real_slurm(fake):
    if not shutil.which("slurmctld") or os.geteuid() != 0:
        pytest.skip("needs root and Debian's slurm-wlm")
    run = subprocess.run(
        [ROOT / "tests/slurm_nightly.sh", fake.path], capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stdout + run.stderr
