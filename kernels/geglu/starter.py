# geglu: out (R,D) = gelu(x[:, :D]) * x[:, D:], in f32, bf16 or f16.
# Check and time it with: kbench --artifact this_file.py --baseline torch_compile
import torch
import triton
import triton.language as tl

KERNEL = "geglu"
BLOCK = 1024


# A program for each BLOCK columns of a row. Next step: @triton.autotune over BLOCK and num_warps.
@triton.jit
def geglu(x, out, width, TANH_FORM: tl.constexpr, BLOCK: tl.constexpr):
    blocks = tl.cdiv(width, BLOCK)
    row = (tl.program_id(0) // blocks).to(tl.int64)
    column = tl.program_id(0) % blocks * BLOCK + tl.arange(0, BLOCK)
    inside = column < width
    gate = tl.load(x + 2 * row * width + column, inside).to(tl.float32)
    value = tl.load(x + (2 * row + 1) * width + column, inside).to(tl.float32)
    if TANH_FORM:
        share = tl.sigmoid(1.59576912 * (gate + 0.044715 * gate * gate * gate))
    else:
        share = 0.5 + 0.5 * tl.erf(gate * 0.70710678)
    tl.store(out + row * width + column, gate * share * value, inside)


# This is what is timed. Its parameters are tensors and dimensions, by name. It could also omit `out`, and
# return it.
def run(x: torch.Tensor, out: torch.Tensor, R: int, D: int, gelu: str) -> None:
    geglu[(R * triton.cdiv(D, BLOCK),)](x, out, D, gelu == "tanh", BLOCK)
