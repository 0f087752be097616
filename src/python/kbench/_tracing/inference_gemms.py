"""PyTorch's grouped, block-scaled and 4-bit GEMMs, as shapes of the families that compute them."""

from collections.abc import Callable

from .._library import Json
from .dataflow import Value
from .shapes import DTYPES, TRANSPOSED, Operand, Shape, is_row_major

MAX_EXPERTS = 1024
SCALE_BLOCK = 128


def grouped_shape(given: Json, out: Value) -> Shape | None:
    """The operator sees only rows, so each counts as a token that chose one expert."""
    a, b, ends = given["self"], given["mat2"], given["offs"]
    if (len(a.layout.shape), len(b.layout.shape)) != (2, 3) or given["bias"]:
        return None
    rows, (experts, k, n) = a.layout.shape[0], b.layout.shape
    is_ours = (
        {one.layout.dtype for one in (a, b, out)} == {"bfloat16"}
        and is_row_major(a)
        and is_row_major(b, TRANSPOSED)
        and experts <= MAX_EXPERTS
        and n % 8 == k % 16 == 0
    )
    operands = {
        "a": Operand(a, [rows, k]),
        "b": Operand(b, [experts, n, k], TRANSPOSED),
        "offsets": Operand(ends, [experts + 1], lacks_first_zero=True),
    }
    dims = {"tokens": rows, "experts": experts, "top_k": 1, "N": n, "K": k}
    return Shape("grouped_gemm", dims, operands) if is_ours else None


def block_scaled_shape(given: Json, out: Value) -> Shape | None:
    a, b = given["self"], given["mat2"]
    # The second version of the operator takes lists of scales.
    a_scales, b_scales = (
        one[0] if isinstance(one, list) else one for one in (given["scale_a"], given["scale_b"])
    )
    (m, k), n = a.layout.shape, b.layout.shape[1]
    k_blocks, n_blocks = -(-k // SCALE_BLOCK), -(-n // SCALE_BLOCK)
    is_ours = (
        [one.layout.dtype for one in (a, b, a_scales, out)]
        == ["float8_e4m3fn", "float8_e4m3fn", "float32", "bfloat16"]
        and (a_scales.layout.shape, b_scales.layout.shape) == ((m, k_blocks), (k_blocks, n_blocks))
        and is_row_major(a)
        and is_row_major(b, TRANSPOSED)
        and not given["bias"]
    )
    operands = {
        "a": Operand(a, [m, k]),
        "b": Operand(b, [n, k], TRANSPOSED),
        "a_scales": Operand(a_scales, [m, k_blocks]),
        "b_scales": Operand(b_scales, [n_blocks, k_blocks], TRANSPOSED),
    }
    dims = {"M": m, "N": n, "K": k, "dtype": "e4m3", "scaling": "block"}
    return Shape("gemm", dims, operands) if is_ours else None


def w4a16_shape(given: Json, out: Value) -> Shape | None:
    """Only the activations can be saved, since PyTorch packs the weights in an order of its own."""
    a, group = given["self"], given["qGroupSize"]
    (m, k), dtype = a.layout.shape, DTYPES[a.layout.dtype]
    if dtype == "f32" or group not in (32, 64, 128) or not is_row_major(a):
        return None
    dims = {"M": m, "N": out.layout.shape[1], "K": k, "group": group, "dtype": dtype}
    return Shape("w4a16", dims, {"a": Operand(a, [m, k])})


# From the arguments, by their names in the operator's schema, and the result.
INFERENCE_GEMMS: dict[str, Callable[[Json, Value], Shape | None]] = {
    "_grouped_mm": grouped_shape,
    "_scaled_mm": block_scaled_shape,
    "_scaled_mm_v2": block_scaled_shape,
    "_weight_int4pack_mm": w4a16_shape,
    "_weight_int4pack_mm_for_cpu": w4a16_shape,
}
