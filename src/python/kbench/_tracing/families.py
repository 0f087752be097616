"""The built-in family that computes what an entry does, on tensors laid out as the entry's are."""

import math
from collections.abc import Callable
from typing import Any

import torch

from .._library import Json
from .dataflow import Operation, Value
from .inference_gemms import INFERENCE_GEMMS
from .program import Program
from .shapes import DTYPES, HEADS_FIRST, TRANSPOSED, UNSWAPPED, Operand, Shape, is_row_major


def gemm_shape(a: Value, b: Value, bias: Value | None, b_is_n_by_k: bool) -> Shape | None:
    if len(b.layout.shape) < 2 or not a.layout.shape:
        return None
    *batches, k, n = b.layout.shape
    k, n = (n, k) if b_is_n_by_k else (k, n)
    if (batches and list(a.layout.shape[:-2]) != batches) or (
        bias and (bias.layout.shape, bias.layout.strides) != ((n,), (1,))
    ):
        return None
    batch = math.prod(batches)
    m = math.prod(a.layout.shape) // (batch * k)
    turns_a, turns_b = not is_row_major(a), not is_row_major(b)
    if turns_a and not (len(a.layout.shape) == len(b.layout.shape) and is_row_major(a, TRANSPOSED)):
        return None
    layout = {(False, True): "tn", (False, False): "nn", (True, False): "nt"}.get(
        (turns_a, turns_b != b_is_n_by_k)
    )
    a_axes, b_axes = (TRANSPOSED if turns else UNSWAPPED for turns in (turns_a, turns_b))
    if layout is None or not is_row_major(b, b_axes):
        return None
    lead = [batch] if batch > 1 else []
    operands = {
        "a": Operand(a, lead + ([k, m] if turns_a else [m, k]), a_axes),
        "b": Operand(b, lead + ([n, k] if layout == "tn" else [k, n]), b_axes),
        **({"bias": Operand(bias, [n])} if bias else {}),
    }
    return Shape(
        "gemm", {"M": m, "N": n, "K": k, "bias": bool(bias), "batch": batch, "layout": layout}, operands
    )


def norm_shape(x: Value, gain: Value | None, bias: Value | None, eps: float) -> Shape | None:
    if not (gain and gain.layout.shape == x.layout.shape[-1:] and eps > 0):
        return None
    width = x.layout.shape[-1]
    rows = math.prod(x.layout.shape) // width
    operands = {"x": Operand(x, [rows, width]), "gain": Operand(gain, [width])}
    operands.update({"bias": Operand(bias, [width])} if bias else {})
    if not all(is_row_major(one.value) for one in operands.values()):
        return None
    return Shape(
        "norm", {"kind": "layer" if bias else "rms", "rows": rows, "width": width, "eps": eps}, operands
    )


def softmax_shape(x: Value, dim: int, kind: str) -> Shape | None:
    shape = x.layout.shape
    if not shape or dim not in (-1, len(shape) - 1) or not is_row_major(x):
        return None
    rows = math.prod(shape[:-1])
    return Shape(
        "softmax", {"kind": kind, "rows": rows, "width": shape[-1]}, {"x": Operand(x, [rows, shape[-1]])}
    )


def attention_shape(given: Json) -> Shape | None:
    q, k, v = given["query"], given["key"], given["value"]
    if not all(len(one.layout.shape) == 4 and is_row_major(one, HEADS_FIRST) for one in (q, k, v)):
        return None
    batch, heads, seq, head_dim = q.layout.shape
    _, kv_heads, kv_seq, _ = k.layout.shape
    is_ours = (
        k.layout.shape == v.layout.shape == (batch, kv_heads, kv_seq, head_dim)
        and q.layout.dtype != "float32"
        and heads % kv_heads == 0
        and head_dim in range(8, 257, 8)
        and not (given["attn_mask"] or given["dropout_p"])
        and math.isclose(given["scale"] or head_dim**-0.5, head_dim**-0.5)
        # PyTorch aligns its mask to the first key, and the family to the last.
        and (seq == kv_seq or not given["is_causal"])
    )
    if not is_ours:
        return None
    dims = {"batch": batch, "seq": seq, "heads": heads, "kv_heads": kv_heads, "kv_seq": kv_seq}
    operands = {
        "q": Operand(q, [batch, seq, heads, head_dim], HEADS_FIRST),
        "k": Operand(k, [batch, kv_seq, kv_heads, head_dim], HEADS_FIRST),
        "v": Operand(v, [batch, kv_seq, kv_heads, head_dim], HEADS_FIRST),
    }
    return Shape("attention", {**dims, "head_dim": head_dim, "causal": given["is_causal"]}, operands)


def own_eps(given: Json) -> float:
    return float(given["eps"] or torch.finfo(getattr(torch, given["input"].layout.dtype)).eps)


# From the arguments, by their names in the operator's schema.
OPERATORS: dict[str, Callable[[Json], Shape | None]] = {
    "linear": lambda given: gemm_shape(given["input"], given["weight"], given["bias"], True),
    "matmul": lambda given: gemm_shape(given["self"], given["other"], None, False),
    "mm": lambda given: gemm_shape(given["self"], given["mat2"], None, False),
    "bmm": lambda given: gemm_shape(given["self"], given["mat2"], None, False),
    "addmm": lambda given: (
        gemm_shape(given["mat1"], given["mat2"], given["self"], False)
        if given["alpha"] == given["beta"] == 1
        else None
    ),
    "layer_norm": lambda given: (
        given["bias"] and norm_shape(given["input"], given["weight"], given["bias"], given["eps"])
    ),
    "rms_norm": lambda given: norm_shape(given["input"], given["weight"], None, own_eps(given)),
    "softmax": lambda given: softmax_shape(given["self"], given["dim"], "softmax"),
    "log_softmax": lambda given: softmax_shape(given["self"], given["dim"], "log"),
    "scaled_dot_product_attention": attention_shape,
}


def before_casts(value: Any, steps: list[Operation]) -> Any:
    is_cast = isinstance(value, Value) and value.source in steps and value.source.name in ("to", "type_as")
    return before_casts(value.source.args[0], steps) if is_cast else value


def spelled_out_rms_norm(program: Program) -> Shape | None:
    """gain * (x * rsqrt(mean(x ** 2) + eps)), with any casts, as most transformers write it."""
    steps = [one for one in program.operations if one.name not in ("to", "type_as")]
    if [one.name for one in steps] != ["pow", "mean", "add", "rsqrt", "mul", "mul"] or len(
        program.inputs
    ) != 2:
        return None
    square, mean, add, rsqrt, scale, apply_gain = (
        [before_casts(one, program.operations) for one in step.args] for step in steps
    )
    results = [step.results[0] for step in steps]
    x, eps = square[0], add[1]
    gain = next(one.value for one in program.inputs if one.value is not x)
    is_chain = (
        square[1] == 2
        and mean in ([results[0], [-1], True], [results[0], [len(x.layout.shape) - 1], True])
        and add[0] is results[1]
        and not steps[2].kwargs
        and rsqrt[0] is results[2]
        and set(scale) == {x, results[3]}
        and set(apply_gain) == {gain, results[4]}
        and before_casts(program.outputs[0], program.operations) is results[5]
    )
    return norm_shape(x, gain, None, eps) if is_chain and isinstance(eps, float) else None


def geglu_shape(program: Program) -> Shape | None:
    """gelu(gate) * value, on the two halves of each row."""
    if [one.name for one in program.operations] != ["gelu", "mul"] or len(program.inputs) != 1:
        return None
    (gelu, mul), x = program.operations, program.inputs[0].value
    gate = gelu.operands[0]
    halves = gate.source.results if gate.base is x and gate.source else []
    if len(halves) != 2 or halves[0] is not gate or set(mul.operands) != {gelu.results[0], halves[1]}:
        return None
    *lead, width = gate.layout.shape
    if x.layout.shape != (*lead, 2 * width) or not is_row_major(x):
        return None
    rows, form = math.prod(lead), "tanh" if gelu.named()["approximate"] == "tanh" else "erf"
    return Shape("geglu", {"R": rows, "D": width, "gelu": form}, {"x": Operand(x, [rows, 2 * width])})


def family_shape(program: Program, permits_tf32: bool) -> Shape | None:
    first = program.operations[0]
    is_empty = any(0 in one.layout.shape for one in first.operands)
    if program.obstacle or program.updated or len(program.outputs) != 1 or is_empty:
        return None
    if len(program.operations) == 1 and first.name in INFERENCE_GEMMS:
        return INFERENCE_GEMMS[first.name](first.named(), program.outputs[0])
    dtypes = {one.layout.dtype for one in (*(one.value for one in program.inputs), *program.outputs)}
    if len(dtypes) != 1 or not dtypes <= DTYPES.keys():
        return None
    if len(program.operations) == 1 and first.name in OPERATORS:
        shape = OPERATORS[first.name](first.named())
    else:
        shape = spelled_out_rms_norm(program) or geglu_shape(program)
    if shape:
        dtype = DTYPES[dtypes.pop()]
        shape.dims["dtype"] = (
            "tf32" if (shape.kernel, dtype, permits_tf32) == ("gemm", "f32", True) else dtype
        )
    return shape
