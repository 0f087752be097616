"""The compile cache never serves old code, and a run never changes code half way."""

import json
import os
import shutil
import time

from conftest import TOY_SOURCE, build_c_plugin

CHECK = ("--kernel", "toy", "--shape", "small", "--check-only")


def status_of(fake, *flags):
    with fake.start(*CHECK, *flags, "--json-out", "-") as run:
        out, err = run.communicate()
    assert out, err
    return json.loads(out)["rows"][0]["status"]


def test_it_follows_included_files_and_serves_concurrent_runs(fake, tmp_path):
    folder = tmp_path / "my $kernels `x` \"y'"
    folder.mkdir()
    (folder / "mine.cu").write_text('#line 100 "generated.cu"\n' + TOY_SOURCE)
    (folder / "factor.h").write_text("#define FACTOR 2")
    flags = (*CHECK, "--artifact", folder / "mine.cu")
    runs = [fake.start(*flags) for _ in range(3)]
    assert [(run.communicate()[1], run.returncode) for run in runs] == [("", 0)] * 3

    started = time.monotonic()
    (row,) = fake.rows(*flags)
    assert time.monotonic() - started < 1, "it was compiled again"
    assert row["details"]["spill_bytes"] == 0

    (folder / "factor.h").write_text("#define FACTOR 3")
    assert fake.rows(*flags, status=1)[0]["status"] == "wrong"
    (folder / "factor.h").write_text("#define FACTOR undeclared_name")
    assert 'identifier "undeclared_name" is undefined' in fake.refusal(*flags)


def test_it_sees_an_edit_beside_a_second_source_and_a_header_that_shadows_another(fake, tmp_path):
    (tmp_path / "late $HOME").mkdir()
    (tmp_path / "mine.cu").write_text(TOY_SOURCE)
    (tmp_path / "second.cpp").write_text("int unused() { return 0; }")
    (tmp_path / "late $HOME/factor.h").write_text("#define FACTOR 2")
    flags = (
        "--artifact",
        "mine.cu",
        "--nvcc-flag=-Iearly",
        "--nvcc-flag=-Ilate $HOME",
        "--nvcc-flag=second.cpp",
    )
    assert status_of(fake, *flags) == "ok"
    (tmp_path / "late $HOME/factor.h").write_text("#define FACTOR 3")
    assert status_of(fake, *flags) == "wrong"
    (tmp_path / "early").mkdir()
    (tmp_path / "early/factor.h").write_text("#define FACTOR 2")
    assert status_of(fake, *flags) == "ok"
    (tmp_path / "factor.h").write_text("#define FACTOR 3")
    assert status_of(fake, *flags) == "wrong"


def test_performance_warnings_of_ptxas_come_through(fake, tmp_path):
    kernel = '__global__ void greedy() { asm volatile("setmaxnreg.inc.sync.aligned.u32 240;"); }'
    (tmp_path / "mine.cu").write_text(TOY_SOURCE + kernel)
    (tmp_path / "factor.h").write_text("#define FACTOR 2")
    messages = fake(*CHECK, "--artifact", "mine.cu").stderr
    assert "C7508" in messages
    assert "registers," not in messages


def test_a_library_replaced_during_a_run_changes_no_row(fake, tmp_path):
    for name, factor in (("mine", 2), ("bad", 3)):
        build_c_plugin(tmp_path / f"{name}.so", f"-DFACTOR={factor}")
    flags = (
        "--artifact",
        "mine.so",
        "--impl",
        "writes_nan,hangs,mine",
        "--timeout",
        1,
        "--json-out",
        "out.json",
    )
    with fake.start(*CHECK, *flags) as run:
        assert "writes_nan" in run.stderr.readline()
        shutil.copy(tmp_path / "bad.so", tmp_path / "mine.so")
        run.communicate()
    assert [row["status"] for row in fake.read("out.json")["rows"]] == ["wrong", "timeout", "ok"]


def test_shards_of_different_artifacts_do_not_merge(fake, tmp_path):
    for shard, flag in ((1, "-O0"), (2, "-O2")):
        build_c_plugin(tmp_path / "mine.so", "-DFACTOR=2", flag)
        fake(
            "--kernel",
            "toy",
            "--check-only",
            "--artifact",
            "mine.so",
            "--shard",
            f"{shard}/2",
            "--json-out",
            f"{shard}.json",
        )
    assert "not shards of one sweep" in fake.refusal("merge", "1.json", "2.json")


def test_it_is_trimmed_by_age_and_size_and_spares_what_is_not_its_own(fake, tmp_path):
    cache = tmp_path / "cache"
    days_and_gib = {
        "1" * 16: (40, 0),
        "2" * 16: (3, 1.5),
        "3" * 16: (2, 1.5),
        "4" * 16: (0, 0),
        "notes": (90, 0),
    }
    for name, (days, gib) in days_and_gib.items():
        (cache / name / "include/kbench").mkdir(parents=True)
        with (cache / name / "sparse").open("wb") as file:
            file.truncate(int(gib * 2**30))
        os.utime(cache / name, (time.time() - days * 86400,) * 2)
    (tmp_path / "mine.cu").write_text(TOY_SOURCE)
    (tmp_path / "factor.h").write_text("#define FACTOR 2")
    fake("--artifact", "mine.cu", "--shape", "small", "--check-only", env={"KBENCH_CACHE": str(cache)})
    assert [name for name in days_and_gib if (cache / name).exists()] == ["3" * 16, "4" * 16, "notes"]
