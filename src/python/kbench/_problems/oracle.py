"""A problem's oracle, its reference in fp64, and its limits, which follow from the reference's own error."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

from . import tf32
from .memory import release_cached
from .modules import Tensors
from .problem import Instance, Json

# A right kernel may sum in another order than the reference, and be this many times as far off.
OWN_ERROR_FACTOR = 4
ELEMENT_OVER_WHOLE = 10
# A right fp32 sum in plain order is up to 16 times as far off as a library's. Narrower dtypes get one ulp.
LEAST_LIMITS = {torch.float32: 1e-5, torch.float64: 1e-12}
CHUNK = 1 << 26


class KeepWide(TorchFunctionMode):
    """A reference that asks for fp32 means high precision, and gets fp64. Narrower dtypes are meant."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.Tensor.float:
            function = torch.Tensor.double
        args, kwargs = tree_map(
            lambda value: torch.float64 if value is torch.float32 else value, (args, kwargs or {})
        )
        return function(*args, **kwargs)


def is_widened(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_floating_point() and tensor.itemsize > 1)


def evaluate(instance: Instance, given: Tensors, widened: bool) -> Tensors:
    """Every written tensor. `given` is left as it is."""
    state = [one["name"] for one in instance.signature.tensors if one["role"] == "state"]
    tensors = {name: one.double() if widened and is_widened(one) else one for name, one in given.items()}
    tensors.update({name: tensors[name].clone() for name in state if tensors[name] is given[name]})
    results = instance.leaves(instance.reference(tensors, widened)(*instance.arguments(tensors)))
    return {
        **{name: tensors[name] for name in state},
        **dict(zip(instance.signature.returned, results, strict=True)),
    }


def fill_in_fp64(instance: Instance, given: Tensors, expected: Tensors) -> None:
    usual_dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        with KeepWide():
            results = evaluate(instance, given, widened=True)
    finally:
        torch.set_default_dtype(usual_dtype)
    for name, result in results.items():
        expected[name].copy_(result)


def finite_chunks(own: torch.Tensor, expected: torch.Tensor) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Pairs of |error| and |expected|, with zeros where either is not finite."""
    for mine, wanted in zip(own.reshape(-1).split(CHUNK), expected.reshape(-1).split(CHUNK), strict=True):
        yield (mine.double() - wanted).abs_().nan_to_num_(0, 0), wanted.abs().nan_to_num_(0, 0)


def own_errors(own: torch.Tensor, expected: torch.Tensor) -> tuple[float, float]:
    """The relative L2 error, and the largest of an element against |expected| + RMS."""
    error_norm = size_norm = 0.0
    for error, size in finite_chunks(own, expected):
        error_norm, size_norm = math.hypot(error_norm, error.norm()), math.hypot(size_norm, size.norm())
    if error_norm == 0 or size_norm == 0:
        return 0, 0
    rms = size_norm / math.sqrt(expected.numel())
    worst = max(float(error.div_(size.add_(rms)).max()) for error, size in finite_chunks(own, expected))
    return error_norm / size_norm, worst


def limit_for(own: torch.Tensor, expected: torch.Tensor, tolerance: float | None) -> Json:
    if tolerance:
        return {"rel_l2": tolerance, "element": ELEMENT_OVER_WHOLE * tolerance}
    least = LEAST_LIMITS.get(own.dtype) or torch.finfo(own.dtype).eps
    whole, element = own_errors(own, expected)
    return {
        "rel_l2": max(OWN_ERROR_FACTOR * whole, least),
        "element": max(OWN_ERROR_FACTOR * element, ELEMENT_OVER_WHOLE * least),
    }


def run_oracle(instance: Instance, given: Tensors, expected: Tensors, slack: Tensors) -> Json:
    report: Json = {"limits": {}, "details": {"oracle": "fp64"}, "warnings": []}
    tf32.OFF.apply()
    try:
        fill_in_fp64(instance, given, expected)
    except Exception as error:
        cause = (
            "does not fit"
            if isinstance(error, torch.OutOfMemoryError)
            else f"does not run ({str(error)[:80]})"
        )
        report["details"]["oracle"] = "the reference's own precision"
        report["warnings"].append(
            f"its reference {cause} in fp64, so the oracle is that at its own precision"
        )
    release_cached(instance.device)
    if report["warnings"]:
        for name, result in evaluate(instance, given, widened=False).items():
            expected[name].copy_(result)

    instance.tf32.apply()
    for name, own in evaluate(instance, given, widened=False).items():
        if own.is_floating_point():
            report["limits"][name] = limit_for(own, expected[name], instance.settings.get("tolerance"))
        else:  # where rounding sways the reference's own choice, as at a near tie, either answer is right
            slack[name].copy_((own.long() - expected[name]).abs())
    if report["limits"]:
        report["details"]["limit_rel_l2"] = max(limit["rel_l2"] for limit in report["limits"].values())
    report["details"].update(matmul_tf32=instance.tf32.matmul, cudnn_tf32=instance.tf32.cudnn)
    return report
