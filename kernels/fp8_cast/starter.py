# fp8_cast, for each token's groups of 128 channels:
#   quant: amax = max(max|x|, amax_floor), q = e4m3(x * (448 / amax)), scale = amax / 448
#   back:  out = bf16(q * scale)
# Check and time it with: kbench --artifact this_file.py --baseline torch_compile
import triton
import triton.language as tl
from torch import Tensor

KERNEL = "fp8_cast"


# A program for each group, in whichever directions have their tensors. Next step: several groups a program.
@triton.jit
def cast(x, q, scales, out, width, amax_floor, GROUP: tl.constexpr):
    group = tl.program_id(0).to(tl.int64)
    channel = group % tl.cdiv(width, GROUP) * GROUP + tl.arange(0, GROUP)
    index = group // tl.cdiv(width, GROUP) * width + channel
    inside = channel < width
    if x is not None:
        values = tl.load(x + index, inside, 0.0).to(tl.float32)
        amax = tl.maximum(tl.max(tl.abs(values)), amax_floor)
        quantised = (values * tl.div_rn(448.0, amax)).to(tl.float8e4nv)
        scale = tl.div_rn(amax, 448.0)
        tl.store(q + index, quantised, inside)
        tl.store(scales + group, scale)
    else:
        quantised = tl.load(q + index, inside)
        scale = tl.load(scales + group)
    if out is not None:
        tl.store(out + index, quantised.to(tl.float32) * scale, inside)


# This is what is timed. Its parameters are tensors and dimensions, by name. Those that a shape may lack have
# a default.
def run(
    q: Tensor, scales: Tensor, H: int, amax_floor: float, x: Tensor | None = None, out: Tensor | None = None
) -> None:
    cast[(scales.numel(),)](x, q, scales, out, H, amax_floor, 128, num_warps=1)
