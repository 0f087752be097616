"""Worker processes and the terminal, on the fake GPU."""

import contextlib
import json
import os
import pty
import signal

import pytest
from conftest import check_schema

QUICK = ("--iters", 2, "--rounds", 2)


def test_a_fault_or_hang_costs_one_row(fake):
    impls = "segfaults,tuned,hangs,exits,throws,writes_nan,picky,prints"
    rows = fake.rows(*QUICK, "--shape", "small", "--impl", impls, "--timeout", 2, status=1)
    statuses = ["crashed", "ok", "timeout", "crashed", "crashed", "wrong", "unsupported", "ok"]
    assert [row["status"] for row in rows] == statuses
    assert "while checking segfaults: the worker was killed by signal 11" in rows[0]["message"]
    assert "while checking hangs" in rows[2]["message"]
    assert "exited with status 0" in rows[3]["message"]
    assert rows[-1]["speedup"] == pytest.approx(2.5)


def test_status_3_only_when_no_row_could_run(fake):
    assert "N must be prime" in fake(*QUICK, "--impl", "picky", status=3).stdout
    fake(*QUICK, "--impl", "picky,tuned")
    assert "there is no GPU 5" in fake("--device", 5, status=3).stderr


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_the_finished_rows(fake, tmp_path, sent):
    flags = ("--shape", "small", "--impl", "tuned,too_fast,hangs", "--json-out", "out.json")
    with fake.start(*QUICK, *flags, start_new_session=True) as process:
        assert "no rate and no floor" in process.stderr.readline()
        os.killpg(process.pid, sent)
        assert process.wait(timeout=20) == 130
    result = json.loads((tmp_path / "out.json").read_text())
    check_schema(result)
    assert not result["complete"]
    assert [row["impl"] for row in result["rows"]] == ["tuned", "too_fast"]


def test_an_interrupted_run_leaves_a_complete_result_in_place(fake, tmp_path):
    fake(*QUICK, "--json-out", "out.json")
    before = (tmp_path / "out.json").read_text()
    with fake.start(
        *QUICK, "--shape", "small", "--impl", "too_fast,hangs", "--json-out", "out.json"
    ) as process:
        process.stderr.readline()
        process.terminate()
        assert process.wait(timeout=20) == 130
    assert (tmp_path / "out.json").read_text() == before
    assert [row["impl"] for row in fake.read("out.json.incomplete")["rows"]] == ["too_fast"]


def test_lists_multiply_into_rows(fake):
    rows = fake.rows(
        *QUICK, "--timer", "graph,event", "--cache", "cold,warm", "--baseline", "reference,tuned"
    )
    assert (
        len({(row["shape"], row["timer"], row["cache"], row["baseline"]) for row in rows}) == len(rows) == 16
    )


def test_quiet_prints_nothing_when_all_is_well(fake):
    run = fake(*QUICK, "--quiet")
    assert run.stdout + run.stderr == ""


def test_a_breakdown_that_cannot_be_had_is_a_warning(fake):
    (row,) = fake.rows(*QUICK, "--shape", "small", "--breakdown")
    assert row["status"] == "ok"
    assert "no breakdown" in row["warnings"][0]


def test_profile_checks_its_one_call(fake):
    rows = fake.rows("--shape", "small", "--profile", "--impl", "first_call_only,writes_nan", status=1)
    assert [row["status"] for row in rows] == ["ok", "wrong"]
    assert "kernel_us" not in rows[0]


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_and_a_bar_unless_no_color(fake, no_color):
    ours, theirs = pty.openpty()
    fake(*QUICK, stdout=theirs, stderr=theirs, env={"NO_COLOR": no_color, "TERM": "xterm"})
    os.close(theirs)
    screen = b""
    with contextlib.suppress(OSError):
        while block := os.read(ours, 4096):
            screen += block
    os.close(ours)
    assert b"2.50x" in screen
    assert (b"\x1b[32m" in screen) == (b"s left" in screen) == (not no_color)
