"""--inputs and --dump, against the Python safetensors package."""

import json
import subprocess
import sys

import pytest
from conftest import ROOT

np = pytest.importorskip("numpy")
safetensors = pytest.importorskip("safetensors.numpy")

GEGLU = ("--device", "cpu", "--kernel", "geglu", "--shape", "f32_8x64", "--check-only")


def test_a_file_saved_by_python_loads_and_ours_loads_there(kbench, tmp_path):
    x = np.linspace(-3, 3, 8 * 128, dtype=np.float32).reshape(8, 128)
    safetensors.save_file({"model.0.x": x, "ids": np.arange(3)}, tmp_path / "in.safetensors")
    (row,) = kbench.rows(*GEGLU, "--inputs", "in.safetensors", "--map", "x=model.0.x", "--dump", "dump")
    assert row["details"]["supplied_inputs"] == "x"
    dump = safetensors.load_file(tmp_path / "dump/geglu.f32_8x64.oracle_fp32.safetensors")
    assert set(dump) == {"x", "out", "expected.out"}
    assert (dump["x"] == x).all()
    assert np.allclose(dump["out"], dump["expected.out"], atol=1e-6)


def test_a_wrong_row_is_dumped_and_supplied_inputs_still_catch_caching(fake, tmp_path):
    flags = ("--shape", "small", "--check-only", "--impl", "writes_nan,caches_by_pointer")
    fake(*flags, "--dump", ".", status=1)
    dump = safetensors.load_file(tmp_path / "toy.small.writes_nan.safetensors")
    assert np.isnan(dump["out"][3])
    assert np.allclose(dump["new_total"], dump["total"] + dump["x"])
    rows = fake.rows(*flags, "--inputs", "toy.small.writes_nan.safetensors", status=1)
    assert "right on its first call" in rows[1]["message"]


@pytest.mark.parametrize(
    ("tensors", "flags", "cause"),
    [
        ({"x": ((8, 128), "float16")}, (), "tensor 'x' is F16, and must be F32"),
        (
            {"x": ((128, 8), "float32")},
            (),
            "tensor 'x' has extents [128,8], and must have [8,128]: transpose",
        ),
        ({"y": ((8, 128), "float32")}, (), "name one x, or use --map"),
        ({"weight": ((8, 128), "float32")}, ("--map", "x=wieght"), "did you mean 'weight'"),
        ({"weight": ((8, 128), "float32")}, ("--map", "xx=weight"), "did you mean 'x'"),
    ],
)
def test_a_tensor_that_does_not_fit_is_named(kbench, tmp_path, tensors, flags, cause):
    safetensors.save_file({name: np.zeros(*form) for name, form in tensors.items()}, tmp_path / "in")
    assert cause in kbench.refusal(*GEGLU, "--inputs", "in", *flags)


def test_a_sharded_checkpoint_is_cast_and_transposed_when_asked(kbench, tmp_path):
    weight = np.linspace(-3, 3, 8 * 128).reshape(128, 8)
    (tmp_path / "model").mkdir()
    safetensors.save_file({"fc.weight": weight, "huge": weight * 1e300}, tmp_path / "model/2.safetensors")
    shards = {"other": "not_downloaded.safetensors", "fc.weight": "2.safetensors", "huge": "2.safetensors"}
    (tmp_path / "model/index.json").write_text(json.dumps({"weight_map": shards}))
    flags = (*GEGLU, "--inputs", "model/index.json", "--map")
    kbench(*flags, "x=fc.weight:transpose:cast", "--dump", ".")
    dump = safetensors.load_file(tmp_path / "geglu.f32_8x64.oracle_fp32.safetensors")
    assert (dump["x"] == weight.T.astype(np.float32)).all()
    assert "add :cast" in kbench.refusal(*flags, "x=fc.weight:transpose")
    assert "which f32 cannot" in kbench.refusal(*flags, "x=huge:transpose:cast")
    assert "did you mean 'transpose'" in kbench.refusal(*flags, "x=fc.weight:transposed")
    assert "not_downloaded.safetensors: cannot be read" in kbench.refusal(*flags, "x=other")


def test_shards_of_different_inputs_do_not_merge(kbench, tmp_path):
    for shard in (1, 2):
        safetensors.save_file({"x": np.full((8, 128), shard, np.float32)}, tmp_path / "in")
        kbench(
            *GEGLU,
            "--cache",
            "cold,warm",
            "--inputs",
            "in",
            "--shard",
            f"{shard}/2",
            "--json-out",
            f"{shard}.json",
        )
    assert "not shards of one sweep" in kbench.refusal("merge", "1.json", "2.json")


def test_a_dump_that_was_skipped_does_not_agree(fake, tmp_path):
    pytest.importorskip("torch")
    fake("--shape", "small", "--check-only", "--dump", "dump")
    command = [sys.executable, ROOT / "scripts/verify_dumps.py", tmp_path / "dump"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stdout.splitlines()[-1]) == (1, "0 of 1 dumps agree")


def test_a_large_file_is_mapped_and_a_truncated_one_refused(kbench, tmp_path):
    huge = 1 << 38
    header = (
        '{"x":{"dtype":"F32","shape":[8,128],"data_offsets":[0,4096]},'
        f'"big":{{"dtype":"U8","shape":[{huge}],"data_offsets":[4096,{huge + 4096}]}}}}'
    ).encode()
    with (tmp_path / "in").open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header + bytes(4096))
        file.flush()
        assert "tensor 'big'" in kbench.refusal(*GEGLU, "--inputs", "in")
        file.truncate(file.tell() + huge)
    kbench(*GEGLU, "--inputs", "in")
    (tmp_path / "in").unlink()


@pytest.mark.parametrize("device", ["cpu", "0"])
def test_pytorch_agrees_with_every_family(kbench, doctor, tmp_path, device):
    pytest.importorskip("torch")
    if device != "cpu" and doctor.returncode != 0:
        pytest.skip("needs a GPU")
    kbench("--device", device, "--mode", "smoke,block_edge", "--check-only", "--dump", "dump")
    run = subprocess.run(
        [sys.executable, ROOT / "scripts/verify_dumps.py", tmp_path / "dump"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    print(run.stdout.splitlines()[-1])
