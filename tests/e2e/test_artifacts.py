"""Users' kernels and families, as far as that goes without a GPU."""

import subprocess
import time

from conftest import FAMILIES, ROOT

CHECK = ("--kernel", "toy", "--shape", "small", "--check-only")
TOY = """
#include <kbench/plugin.h>
#include "factor.h"
static_assert(FACTOR != 4, "four is too many");
static const char* launch(const void*, const kbench_call* raw) {
  const kb::Call call(*raw);
  for (int64_t i = 0; i < call.size("N"); ++i) {
    call.tensor<float>("out")[i] = FACTOR * call.tensor<float>("x")[i];
    call.tensor<float>("total")[i] += call.tensor<float>("x")[i];
  }
  return nullptr;
}
uint32_t kbench_abi_version() { return KBENCH_ABI_VERSION; }
const kbench_implementation* kbench_get_implementation() {
  static const kbench_implementation own{.kernel = "toy", .launch = launch};
  return &own;
}
"""


def build_c_plugin(path, *defines):
    source = ROOT / "tests/artifacts/toy.c"
    subprocess.run(
        ["gcc", "-shared", "-fPIC", f"-I{ROOT}/src/plugin/include", *defines, source, "-o", path], check=True
    )


def test_every_starter_and_faulty_artifact_compiles_and_loads(kbench):
    for family in FAMILIES:
        kbench("new", "--kernel", family, "-o", f"my_{family}.cu")
    faulty = sorted((ROOT / "tests/artifacts").glob("*.cu"))
    run = kbench("list", "--artifact", *(f"my_{family}.cu" for family in FAMILIES), *faulty)
    assert run.stderr == ""
    assert all(f"my_{family} " in run.stdout for family in FAMILIES)


def test_new_never_overwrites(kbench, tmp_path):
    (tmp_path / "mine.cu").write_text("work")
    assert "--force" in kbench.refusal("new", "--kernel", "geglu", "-o", "mine.cu")
    assert (tmp_path / "mine.cu").read_text() == "work"


def test_a_new_family_is_one_short_file_and_gets_the_harness(kbench, tmp_path):
    kbench("new", "--family", "my_norm", "-o", "norm.cu")
    assert len((tmp_path / "norm.cu").read_text().splitlines()) < 80
    flags = ("--artifact", "norm.cu", "--device", "cpu", "--rounds", 2)
    (row,) = kbench.rows(*flags, "--mode", "smoke")
    assert (row["kernel"], row["status"], row["dims"]) == ("my_norm", "ok", {"R": 3, "D": 100, "eps": 1e-6})
    assert 0 < row["error"]["rel_l2"] < 4e-3
    assert "did you mean 'eps'" in kbench.refusal(*flags, "--dims", "R=1", "D=1", "esp=1")


def test_built_libraries_run_old_against_new(fake, tmp_path):
    for name, factor in (("old", 2), ("new", 2), ("bad", 3)):
        build_c_plugin(tmp_path / f"{name}.so", f"-DFACTOR={factor}")
    rows = fake.rows(*CHECK, "--artifact", "old.so", "new.so", "bad.so", "--baseline", "old", status=1)
    assert [(row["impl"], row["baseline"], row["status"]) for row in rows] == [
        ("new", "old", "ok"),
        ("bad", "old", "wrong"),
    ]
    assert "exactly one with --kernel" in fake.refusal("--artifact", "old.so")


def test_what_is_wrong_with_a_library_is_named(fake, tmp_path):
    build_c_plugin(tmp_path / "future.so", "-DFACTOR=2", "-DVERSION=7")
    build_c_plugin(tmp_path / "empty.so")
    (tmp_path / "text.so").write_text("no library")
    assert "ABI version 7" in fake.refusal(*CHECK, "--artifact", "future.so")
    assert "kbench_get_implementation is missing" in fake.refusal(*CHECK, "--artifact", "empty.so")
    assert "cannot be loaded" in fake.refusal(*CHECK, "--artifact", "text.so")
    assert "cannot read gone.cu" in fake.refusal(*CHECK, "--artifact", "gone.cu")


def test_the_cache_follows_included_files_and_serves_concurrent_runs(fake, tmp_path):
    folder = tmp_path / "my kernels"
    folder.mkdir()
    (folder / "mine.cu").write_text(TOY)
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


def test_a_sweep_survives_a_variant_that_does_not_compile(fake, tmp_path):
    (tmp_path / "mine.cu").write_text(TOY)
    (tmp_path / "factor.h").write_text("")
    rows = fake.rows(*CHECK, "--artifact", "mine.cu", "--define", "FACTOR=2,4", "UNUSED=1")
    assert [(row["impl"], row["status"]) for row in rows] == [
        ("mine+FACTOR=2", "ok"),
        ("mine+FACTOR=4", "unsupported"),
    ]
    assert rows[0]["details"]["defines"] == "FACTOR=2 UNUSED=1"
