"""compare, export, and the nightly script."""

import csv
import io
import json
import os
import re
import resource
import shutil
import subprocess

import pytest
from conftest import FIXTURE, ROOT, Program, check_schema

QUICK = ("--iters", 2, "--rounds", 4)


def verdicts(fake, status, *flags):
    run = fake("compare", "old.json", "new.json", "--format", "json", *flags, status=status)
    return [row["verdict"] for row in json.loads(run.stdout)["rows"]]


def test_compare_tells_the_kernel_from_the_machine(fake):
    fake(*QUICK, "--json-out", "old.json")
    fake(*QUICK, "--json-out", "new.json", env={"TOY_KERNEL_SLOWDOWN": "1.1"})
    assert verdicts(fake, 4) == ["slower", "slower"]
    assert verdicts(fake, 0, "--threshold", "20%") == ["same", "same"]
    assert (
        "| slower | toy small"
        in fake("compare", "old.json", "new.json", "--format", "markdown", status=4).stdout
    )
    fake(*QUICK, "--json-out", "new.json", env={"TOY_KERNEL_SLOWDOWN": "1.3", "TOY_BASELINE_SLOWDOWN": "1.3"})
    assert "the machine got slower" in fake("compare", "old.json", "new.json").stdout


def test_a_row_that_fails_or_goes_missing_is_a_regression(fake, tmp_path):
    result = fake.result(*QUICK)
    (tmp_path / "old.json").write_text(json.dumps(result))
    result["rows"] = [{**result["rows"][0], "status": "wrong", "message": "out[0] is NaN"}]
    (tmp_path / "new.json").write_text(json.dumps(result))
    assert verdicts(fake, 4) == ["failed", "missing"]


def test_different_cards_are_refused_unless_asked_for(fake):
    fake(*QUICK, "--json-out", "old.json")
    fake(*QUICK, "--json-out", "new.json", env={"TOY_CARD": "Other"})
    assert "different cards" in fake.refusal("compare", "old.json", "new.json")
    assert verdicts(fake, 0, "--allow-different-cards") == ["same", "same"]


def test_a_result_of_schema_1_opens_whole(kbench):
    saved = json.loads(FIXTURE.read_text())
    check_schema(saved)
    reopened = json.loads(kbench("merge", FIXTURE).stdout)
    assert len(reopened["rows"]) == len(saved["rows"])
    for row, again in zip(saved["rows"], reopened["rows"], strict=True):
        assert {key: again[key] for key in row} == row


def test_a_journal_of_version_1_opens_whole_without_its_torn_line(kbench, tmp_path):
    text = FIXTURE.with_name("journal_v1.jsonl").read_text()
    (tmp_path / "journal").write_text(text + '{"kernel": "to')
    reopened = json.loads(kbench("merge", "journal", "--allow-incomplete").stdout)
    check_schema(reopened)
    assert reopened["complete"] is False
    assert reopened["rows"] == [json.loads(line) for line in text.splitlines()[1:]]
    assert len(reopened["rows"]) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            '{"schema_version": 2, "rows": "anything"}',
            "schema version 2, and this kbench reads version 1: upgrade",
        ),
        ('{"schema_version": 1}', "damaged"),
        ('{"journal_version":2}\n', "newer version: upgrade"),
        ('{"journal_version":1}\n', "line 1 is damaged"),
        ('{"journal_version":1,"ide', "first line is cut short"),
        ('{"benchmarks": []}', "not a kbench result"),
        ('{"schema_version": 1, "ro', "not valid JSON"),
    ],
)
def test_a_newer_or_damaged_file_gets_a_clear_message(kbench, tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    for command in (("compare", FIXTURE), ("report",), ("merge",), ("export", "--format", "csv")):
        assert cause in kbench.refusal(*command, "bad.json")


def test_exports_leave_failed_rows_out_and_start_no_formula(fake, tmp_path):
    (tmp_path / "shapes.json").write_text('[{"name": "=1+1;@x", "N": 9}]')
    fake(*QUICK, "--shapes", "shapes.json", "--impl", "tuned,writes_nan", "--json-out", "in.json", status=1)
    name = "toy/=1+1;@x/tuned/reference/graph/cold"

    def export(form):
        return fake("export", "in.json", "--format", form).stdout

    rows = list(csv.DictReader(io.StringIO(export("csv"))))
    assert [(row["shape"], row["kernel_us"]) for row in rows] == [("'=1+1;'@x", "4"), ("'=1+1;'@x", "")]
    assert "wrong: writes\\_nan" in export("markdown")
    google = json.loads(export("google-benchmark"))["benchmarks"]
    assert [(b["name"], b["real_time"], b["cpu_time"], b["time_unit"]) for b in google] == [
        (name, 4, 4, "us")
    ] * 4
    assert [(b["name"], b["unit"], b["value"]) for b in json.loads(export("github-action"))] == [
        (name, "us", 4)
    ]
    assert json.loads(export("bencher")) == {
        name: {"latency": {"value": 4000, "lower_value": 4000, "upper_value": 4000}}
    }


def test_nightly_compares_with_the_last_good_run(fake, tmp_path):
    def night(commit, slowdown, status, *flags):
        nightly = Program(ROOT / "scripts/nightly", tmp_path)
        nightly(
            "--dir",
            "nights",
            "--kbench",
            fake.path,
            "--commit",
            commit,
            *flags,
            "--",
            *QUICK,
            env={"TOY_KERNEL_SLOWDOWN": slowdown},
            status=status,
        )
        return (tmp_path / "nights/last-good").read_text().strip()[11:]

    assert night("a", "1", 0) == "a"
    assert night("b", "1.2", 4) == "a"
    assert night("b", "1.2", 4) == "a"
    assert night("c", "1.2", 0, "--accept") == "c"
    assert len(list(tmp_path.glob("nights/runs/*/result.json"))) == 4
    assert (tmp_path / "nights/report.html").exists()


def test_a_night_cut_short_resumes_and_does_not_block_another_sweep(fake, tmp_path):
    nightly = Program(ROOT / "scripts/nightly", tmp_path)
    flags = ("--dir", "nights", "--kbench", fake.path, "--commit", "a", "--", *QUICK, "--dims", "N=1:7")
    full_disk = nightly.refusal(
        *flags, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
    )
    assert "the same command resumes this night" in full_disk
    assert "-a.2 has verdict 0" in nightly(*flags, "--seed", 1).stdout
    resumed = nightly(*flags)
    assert "-a has verdict 0" in resumed.stdout
    assert re.search(r"[1-9]\d* rows are done", resumed.stderr)


def test_nightly_runs_on_a_real_slurm(kbench):
    if not shutil.which("slurmctld") or os.geteuid() != 0:
        pytest.skip("needs root and Debian's slurm-wlm")
    run = subprocess.run(
        [ROOT / "tests/slurm_nightly.sh", kbench.path], capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stdout + run.stderr
