"""No input is lost, and no output goes missing in silence."""

import json
import os
import signal
import struct
import subprocess
import time

import pytest
from conftest import FIXTURE, ROOT

QUICK = ("--iters", 2, "--rounds", 2)
TABLES = ROOT / "tests/fixtures/tables"


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("two_tables.csv", "line 5: this is a second header"),
        ("ref_error.csv", "line 2: column M holds the spreadsheet error #REF!"),
        ("thousands.csv", "line 2: '4,096' looks like one number"),
        ("extra_column.csv", "to have it ignored, name it _model"),
    ],
)
def test_an_ambiguous_table_is_refused(kbench, table, cause):
    assert cause in kbench.refusal("list", "--shapes", TABLES / table)


@pytest.mark.parametrize(
    ("table", "shown"),
    [
        ("cut_name.csv", ["layer # 1"]),
        ("hash_index.csv", ["M=16", "M=32"]),
        ("table.md", ["M=16 N=4096"]),
        ("fp16.csv", ["dtype=f16"]),
    ],
)
def test_a_clear_table_is_read_whole(kbench, table, shown):
    listed = kbench("list", "--shapes", TABLES / table).stdout
    assert listed.count("M=") == len(shown)
    assert all(text in listed for text in shown)


def test_dims_refuses_a_thousands_comma(fake):
    assert "'4,096' looks like one number" in fake.refusal("--dims", "N=4,096")


@pytest.mark.parametrize("output", ["--json-out", "--html-out", "--journal"])
@pytest.mark.parametrize("source", ["--shapes", "--inputs", "--artifact"])
def test_an_output_never_replaces_an_input(fake, tmp_path, source, output):
    (tmp_path / "a.so").write_text('[{"N": 3}]')
    (tmp_path / "link").symlink_to("a.so")
    assert "is also an input" in fake.refusal(source, "a.so", output, "link")
    assert (tmp_path / "a.so").read_text() == '[{"N": 3}]'


def test_a_report_never_replaces_a_result_in_its_folder(fake):
    fake(*QUICK, "--json-out", "runs/a.json")
    assert "is also an input" in fake.refusal("report", "runs", "-o", "runs/a.json")
    fake("report", "runs", "-o", "runs/report.html")


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_standard_stream_by_name_is_appended_to(fake, tmp_path, stream):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("a") as appended:
        fake(*QUICK, "--quiet", "--json-out", f"/dev/{stream}", **{stream: appended})
    earlier, result = log.read_text().split("\n", 1)
    assert (earlier, len(json.loads(result)["rows"])) == ("earlier", 2)


def test_two_shapes_never_share_a_dump(fake, tmp_path):
    (tmp_path / "shapes.json").write_text('[{"name": "a/b", "N": 3}, {"name": "a_b", "N": 4}]')
    fake("--shapes", "shapes.json", "--check-only", "--dump", "dump")
    assert len(list(tmp_path.glob("dump/*.safetensors"))) == 2


def test_a_dump_that_cannot_be_written_is_an_error_even_when_quiet(fake, tmp_path):
    (tmp_path / "dump/toy.small.tuned.safetensors").mkdir(parents=True)
    assert "no dump" in fake.refusal(*QUICK, "--dump", "dump", "--quiet", "--json-out", "out.json")
    assert len(fake.read("out.json")["rows"]) == 2


def test_a_table_that_cannot_be_written_is_an_error_and_the_json_is_kept(fake):
    with open("/dev/full", "w") as full:
        assert "cannot write standard output" in fake.refusal(*QUICK, "--json-out", "out.json", stdout=full)
    assert fake.read("out.json")["complete"]


def test_a_closed_standard_error_costs_no_row(fake):
    rows = fake.rows(*QUICK, "--impl", "prints", preexec_fn=lambda: os.close(2))
    assert [row["status"] for row in rows] == ["ok", "ok"]


def test_a_deeply_nested_journal_line_is_named(kbench, tmp_path):
    nested = '{"dims":' + "[" * 200_000 + "]" * 200_000 + "}\n"
    (tmp_path / "journal").write_text(FIXTURE.with_name("journal_v1.jsonl").read_text() + nested)
    assert "line 4 is damaged" in kbench.refusal("merge", "journal", "--allow-incomplete")


def write_safetensors(path, header, data):
    path.write_bytes(struct.pack("<Q", len(header)) + header.encode() + data)


def test_safetensors_may_have_white_space_first_many_tensors_and_any_path(fake, tmp_path):
    tensors = {f"t{i}": {"dtype": "F32", "shape": [0], "data_offsets": [0, 0]} for i in range(30_000)}
    tensors["x"] = {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    write_safetensors(folder / "in.safetensors", " \n" + json.dumps(tensors), struct.pack("<2f", 1, 2))
    started = time.monotonic()
    rows = fake.rows(
        "--dims", "N=2", "std=1:200", "--check-only", "--inputs", folder / "in.safetensors", "--dump", folder
    )
    assert {row["details"]["supplied_inputs"] for row in rows} == {"x"}
    assert len(list(folder.iterdir())) == 201
    # Parsing the header for each row would take a minute.
    assert time.monotonic() - started < 20


def test_a_python_file_whose_path_is_not_utf8_is_refused_for_that(kbench):
    assert "must be UTF-8" in kbench.refusal("list", "--problem", os.fsdecode(b"caf\xe9.py"))


def test_sigterm_ends_the_compiles(fake, tmp_path):
    nvcc = tmp_path / "nvcc"
    nvcc.write_text(f"""#!/bin/sh
        [ "$1" = --version ] && echo release 13.0 && exit
        touch {tmp_path}/compiling
        sleep 100
    """)
    nvcc.chmod(0o755)
    (tmp_path / "mine.cu").write_text("TILE")
    with fake.start("--artifact", "mine.cu", "--define", "TILE=1:40", env={"CUDACXX": str(nvcc)}) as process:
        while not (tmp_path / "compiling").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=10) == 130


def test_repro_has_the_time_limits(fake):
    row = fake.rows(*QUICK, "--max-time", 0.5, "--timeout", 77)[0]
    assert "--max-time 0.5" in row["repro"]
    assert "--timeout 77" in row["repro"]


def test_the_result_commands_load_no_cuda_library(kbench):
    for command in (("report",), ("merge",), ("export", "--format", "csv"), ("compare", FIXTURE)):
        loaded = subprocess.run(
            [kbench.path, *command, FIXTURE],
            env={"LD_DEBUG": "files"},
            capture_output=True,
            text=True,
            check=False,
        )
        assert loaded.returncode in (0, 4)
        assert "libc.so" in loaded.stderr
        assert "libcu" not in loaded.stderr
