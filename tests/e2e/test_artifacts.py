"""Users' kernels and families, as far as that goes without a GPU."""

import pytest
from conftest import CASES, EXAMPLES, FAMILIES, ROOT, TOY_SOURCE, build_c_plugin

CHECK = ("--kernel", "toy", "--shape", "small", "--check-only")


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
    assert "kb_get_implementation is missing" in fake.refusal(*CHECK, "--artifact", "empty.so")
    assert "cannot be loaded" in fake.refusal(*CHECK, "--artifact", "text.so")
    assert "cannot read gone.cu" in fake.refusal(*CHECK, "--artifact", "gone.cu")


def test_a_sweep_survives_a_variant_that_does_not_compile(fake, tmp_path):
    (tmp_path / "mine.cu").write_text(TOY_SOURCE)
    (tmp_path / "factor.h").write_text("")
    rows = fake.rows(*CHECK, "--artifact", "mine.cu", "--define", "FACTOR=2,4", "UNUSED=1")
    assert [(row["impl"], row["status"]) for row in rows] == [
        ("mine+FACTOR=2", "ok"),
        ("mine+FACTOR=4", "unsupported"),
    ]
    assert rows[0]["details"]["defines"] == "FACTOR=2 UNUSED=1"


def test_a_define_multiplies_only_the_sources_that_use_it(fake, tmp_path):
    (tmp_path / "factor.h").write_text("#define FACTOR 2\nusing Unused = TYPE;")
    (tmp_path / "uses.cu").write_text(TOY_SOURCE)
    (tmp_path / "plain.cu").write_text(TOY_SOURCE.replace('#include "factor.h"', "#define FACTOR 2"))
    flags = (*CHECK, "--artifact", "uses.cu", "plain.cu", "--define", "TYPE=kb::bf16,float")
    assert [row["impl"] for row in fake.rows(*flags)] == ["uses+TYPE=kb::bf16", "uses+TYPE=float", "plain"]
    assert [row["impl"] for row in fake.rows(*flags, "--impl", "*bf16,tun?d")] == [
        "uses+TYPE=kb::bf16",
        "tuned",
    ]


def test_an_undefined_symbol_gets_the_likely_flag(fake, tmp_path):
    for symbol, flag in (("cufftPlan1d", "-lcufft"), ("cuLaunchKernel", "-lcuda"), ("my_helper", "OTHER.cu")):
        (tmp_path / "needs.c").write_text(f"int {symbol}(void); int use(void) {{ return {symbol}(); }}")
        build_c_plugin(tmp_path / "mine.so", "-DFACTOR=2", tmp_path / "needs.c")
        message = fake.refusal(*CHECK, "--artifact", "mine.so")
        assert f"undefined symbol {symbol}" in message
        assert f"--nvcc-flag={flag}" in message


def test_a_source_or_library_of_abi_1_gets_its_upgrade_step(fake, tmp_path):
    build_c_plugin(tmp_path / "old.so", "-DFACTOR=2", "-DVERSION=1")
    (tmp_path / "old.cu").write_text("#include <kbench/plugin.h>")
    for artifact in ("old.so", "old.cu"):
        assert "include <kbench/kbench.h>" in fake.refusal(*CHECK, "--artifact", artifact)


def test_a_source_may_use_cublas_and_a_family_may_update_in_place(kbench):
    assert "cublas_handle " in kbench("list", "--artifact", CASES / "cublas_handle.cu").stdout
    (row,) = kbench.rows("--artifact", CASES / "in_place.cu", "--device", "cpu", "--check-only")
    assert row["status"] == "ok"


def test_the_examples_are_short_and_their_oracles_pass_their_own_checks(kbench, tmp_path):
    for example in EXAMPLES:
        kbench("new", "--example", example, "-o", f"{example}.cu")
        assert len((tmp_path / f"{example}.cu").read_text().splitlines()) < 100
    rows = kbench.rows(
        "--artifact",
        *(f"{name}.cu" for name in EXAMPLES),
        "--device",
        "cpu",
        "--mode",
        "smoke",
        "--check-only",
    )
    assert [(row["kernel"], row["status"]) for row in rows] == [(name, "ok") for name in EXAMPLES]
    assert "did you mean 'topk'" in kbench.refusal("new", "--example", "top_k")


def test_minus_infinity_is_right_and_an_overflowing_softmax_is_wrong(kbench):
    plain, masked = kbench.rows(
        "--artifact", CASES / "softmax.cu", "--device", "cpu", "--check-only", status=1
    )
    assert (plain["status"], masked["status"], masked["warnings"]) == ("wrong", "ok", [])
    assert "wrong on large values (x from -" in plain["message"]


def test_a_users_kernel_runs_against_tuned_and_a_built_in_one_against_the_reference(fake, tmp_path):
    (tmp_path / "mine.cu").write_text(TOY_SOURCE)
    (tmp_path / "factor.h").write_text("#define FACTOR 2")
    rows = fake.rows("--artifact", "mine.cu", "--impl", "mine,tuned", "--shape", "small", "--check-only")
    assert {row["impl"]: row["baseline"] for row in rows} == {"mine": "tuned", "tuned": "reference"}


@pytest.mark.parametrize(
    ("index", "where"), [('call.size("N") + 64', "past the end"), ("-1", "before the start")]
)
def test_a_stray_read_whose_value_is_dropped_is_wrong(fake, tmp_path, index, where):
    stray = f'(void)static_cast<volatile float*>(call.tensor<float>("x"))[{index}];\n  for ('
    (tmp_path / "mine.cu").write_text(TOY_SOURCE.replace("for (", stray))
    (tmp_path / "factor.h").write_text("#define FACTOR 2")
    (row,) = fake.rows("--artifact", "mine.cu", "--shape", "small", "--check-only", status=1)
    assert row["status"] == "wrong"
    assert f"{where} of x" in row["message"]
