"""PyTorch's process-wide settings, read and set as one value."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch

Switches = dict[str, Any]


class Switch(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], object]


# Each has a _get_ and a _set_ in torch._C, where a release of PyTorch has it at all.
BACKEND_SWITCHES = (
    "blas_preferred_backend",
    "linalg_preferred_backend",
    "cublas_allow_fp16_accumulation",
    "cublas_allow_fp16_reduced_precision_reduction",
    "cublas_allow_bf16_reduced_precision_reduction",
    "math_sdp_allow_fp16_bf16_reduction",
    "sdp_priority_order",
    "sm_carveout_experimental",
    "cudnn_enabled",
    "cudnn_benchmark",
    "cudnn_deterministic",
    "mkldnn_enabled",
    "nnpack_enabled",
    "deterministic_fill_uninitialized_memory",
)
# A later one inherits from an earlier one, unless it is set itself.
FP32_PRECISIONS = (
    ("generic", "all"),
    *(("cuda", operation) for operation in ("all", "matmul", "conv", "rnn")),
    *(("mkldnn", operation) for operation in ("all", "matmul", "conv", "rnn")),
)
HAS_FP32_PRECISIONS = hasattr(torch._C, "_get_fp32_precision_getter")
COMPILER_CONFIGS = ("torch._dynamo.config", "torch._inductor.config")
EXTENSIONS_FOLDER = "TORCH_EXTENSIONS_DIR"


def read_fp32_precision() -> tuple[str, bool, list[str]]:
    """Through both of PyTorch's interfaces. The older one cannot be read where only the newer was set."""
    matmul, cudnn = "highest", True
    with contextlib.suppress(RuntimeError):
        matmul = torch.get_float32_matmul_precision()
    with contextlib.suppress(RuntimeError):
        cudnn = torch._C._get_cudnn_allow_tf32()
    newer = FP32_PRECISIONS if HAS_FP32_PRECISIONS else ()
    return matmul, cudnn, [torch._C._get_fp32_precision_getter(*key) for key in newer]


def write_fp32_precision(value: tuple[str, bool, list[str]]) -> None:
    matmul, cudnn, newer = value
    torch.set_float32_matmul_precision(matmul)
    torch._C._set_cudnn_allow_tf32(cudnn)
    for key, precision in zip(FP32_PRECISIONS, newer, strict=False):
        torch._C._set_fp32_precision_setter(*key, "none")
        if torch._C._get_fp32_precision_getter(*key) != precision:
            torch._C._set_fp32_precision_setter(*key, precision)


class Tf32(NamedTuple):
    matmul: bool
    cudnn: bool

    @staticmethod
    def current() -> "Tf32":
        matmul, cudnn, newer = read_fp32_precision()
        if not newer:
            return Tf32(matmul != "highest", cudnn)
        precisions = dict(zip(FP32_PRECISIONS, newer, strict=True))
        return Tf32(precisions["cuda", "matmul"] == "tf32", precisions["cuda", "conv"] == "tf32")


def set_tf32(is_allowed: bool) -> None:
    for key in FP32_PRECISIONS if HAS_FP32_PRECISIONS else ():
        torch._C._set_fp32_precision_setter(*key, "none")
    torch.set_float32_matmul_precision("high" if is_allowed else "highest")
    torch._C._set_cudnn_allow_tf32(is_allowed)


def apply_precision(precision: str) -> None:
    """Any other leaves the switches as they are."""
    if precision in ("fp32", "tf32"):
        set_tf32(precision == "tf32")


@contextlib.contextmanager
def without_tf32() -> Iterator[None]:
    usual = read_fp32_precision()
    set_tf32(False)
    try:
        yield
    finally:
        write_fp32_precision(usual)


def backend_switch(name: str) -> Switch:
    write = getattr(torch._C, f"_set_{name}")
    return Switch(
        getattr(torch._C, f"_get_{name}"),
        lambda value: write(*value) if isinstance(value, tuple) else write(value),
    )


def portable_switches() -> dict[str, Switch]:
    cuda = torch.backends.cuda
    switches = {name: backend_switch(name) for name in BACKEND_SWITCHES if hasattr(torch._C, f"_get_{name}")}
    for kind in ("flash", "mem_efficient", "math", "cudnn"):
        switches[f"{kind}_sdp"] = Switch(
            getattr(cuda, f"{kind}_sdp_enabled"), getattr(cuda, f"enable_{kind}_sdp")
        )
    for device in ("cpu", "cuda"):
        for aspect, read, write in (
            ("autocast", torch.is_autocast_enabled, torch.set_autocast_enabled),
            ("autocast_dtype", torch.get_autocast_dtype, torch.set_autocast_dtype),
        ):
            switches[f"{device}_{aspect}"] = Switch(partial(read, device), partial(write, device))
    return {
        **switches,
        "fp32_precision": Switch(read_fp32_precision, write_fp32_precision),
        "default_dtype": Switch(torch.get_default_dtype, torch.set_default_dtype),
        "grad": Switch(torch.is_grad_enabled, torch._C._set_grad_enabled),
        "threads": Switch(torch.get_num_threads, torch.set_num_threads),
        "deterministic": Switch(
            lambda: (
                torch._C._get_deterministic_algorithms(),
                torch._C._get_deterministic_algorithms_warn_only(),
            ),
            lambda value: torch._C._set_deterministic_algorithms(value[0], warn_only=value[1]),
        ),
    }


def read_default_device() -> torch.device | None:
    """torch.get_default_device would start CUDA to learn an index."""
    return getattr(getattr(torch._GLOBAL_DEVICE_CONTEXT, "device_context", None), "device", None)


def write_variable(name: str, value: str | None) -> None:
    if value is None:
        del os.environ[name]
    else:
        os.environ[name] = value


def write_config(config: Any, values: dict[str, Any]) -> None:
    for key, current in config.get_config_copy().items():
        if current != values[key]:
            setattr(config, key, values[key])


PORTABLE = portable_switches()


def switches_of_this_process(device: torch.device) -> dict[str, Switch]:
    switches = {
        **PORTABLE,
        "default_device": Switch(read_default_device, torch.set_default_device),
        "extensions": Switch(
            partial(os.environ.get, EXTENSIONS_FOLDER), partial(write_variable, EXTENSIONS_FOLDER)
        ),
    }
    if device.type == "cuda":
        switches["stream"] = Switch(partial(torch.cuda.current_stream, device), torch.cuda.set_stream)
    # A baseline that compiles has loaded these by now.
    for name in filter(sys.modules.__contains__, COMPILER_CONFIGS):
        switches[name] = Switch(sys.modules[name].get_config_copy, partial(write_config, sys.modules[name]))
    return switches


def read_switches(switches: dict[str, Switch]) -> Switches:
    return {name: switch.read() for name, switch in switches.items()}


def read_portable_switches() -> Switches:
    """Those that another process can take over."""
    return read_switches(PORTABLE)


def apply_switches(
    wanted: Switches, switches: dict[str, Switch] = PORTABLE, now: Switches | None = None
) -> None:
    for name, current in (now or read_switches(switches)).items():
        if current != wanted[name]:
            switches[name].write(wanted[name])
