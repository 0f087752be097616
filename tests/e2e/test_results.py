"""compare and export."""

import csv
import io
import json

import pytest
from conftest import FIXTURE, check_schema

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
    assert verdicts(fake, 4) == ["slower", "slower"]
    fake(*QUICK, "--json-out", "new.json", env={"TOY_MACHINE_SLOWDOWN": "1.3"})
    assert "the machine got slower" in fake("compare", "old.json", "new.json").stdout
    assert verdicts(fake, 0, "--strict") == ["same", "same"]


def test_compare_names_what_differs_between_the_runs(fake, tmp_path):
    fake(*QUICK, "--json-out", "old.json")
    result = fake.result(*QUICK, "--distribution", "uniform")
    result["environment"]["driver"] = "2.0"
    (tmp_path / "new.json").write_text(json.dumps(result))
    table = fake("compare", "old.json", "new.json").stdout
    assert "driver: 1.0, then 2.0" in table
    assert "distribution: the default, then uniform" in table


@pytest.mark.parametrize("was", ["unsupported", "crashed", "absent"])
def test_a_row_that_turns_wrong_fails_whatever_it_was(fake, tmp_path, was):
    result = fake.result(*QUICK, "--shape", "small", "--impl", "writes_nan", status=1)
    (tmp_path / "new.json").write_text(json.dumps(result))
    result["rows"] = [] if was == "absent" else [{**result["rows"][0], "status": was}]
    (tmp_path / "old.json").write_text(json.dumps(result))
    assert verdicts(fake, 4) == ["failed"]


def test_a_row_that_fails_or_goes_missing_is_a_regression(fake, tmp_path):
    result = fake.result(*QUICK)
    (tmp_path / "old.json").write_text(json.dumps(result))
    result["rows"] = [{**result["rows"][0], "status": "wrong", "message": "out[0] is NaN"}]
    (tmp_path / "new.json").write_text(json.dumps(result))
    assert verdicts(fake, 4) == ["failed", "missing"]


def test_different_cards_are_refused_unless_asked_for(fake):
    fake(*QUICK, "--json-out", "old.json")
    fake(*QUICK, "--json-out", "new.json", env={"TOY_CARD": "Other"})
    assert "different GPUs" in fake.refusal("compare", "old.json", "new.json")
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
    ] * 4 + [(f"{name}_median", 4, 4, "us")]
    assert [(b["name"], b["unit"], b["value"]) for b in json.loads(export("github-action"))] == [
        (name, "us", 4)
    ]
    assert json.loads(export("bencher")) == {
        name: {"latency": {"value": 4000, "lower_value": 4000, "upper_value": 4000}}
    }


def test_every_row_weighs_the_same_in_the_google_benchmark_export(fake, tmp_path):
    result = fake.result(*QUICK)
    result["rows"][1] = fake.rows("--iters", 2, "--rounds", 40)[1]
    (tmp_path / "in.json").write_text(json.dumps(result))
    entries = json.loads(fake("export", "in.json", "--format", "google-benchmark").stdout)["benchmarks"]
    assert [entry["run_type"] for entry in entries] == (["iteration"] * 4 + ["aggregate"]) * 2
