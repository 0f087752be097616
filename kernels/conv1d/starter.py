# conv1d: out[b,t,c] = silu(bias[c] + sum of w[c,i] * history[b,t+i,c]), where history is the state, then x.
# Check and time it with: kbench --artifact this_file.py --baseline torch_compile
import triton
import triton.language as tl
from torch import Tensor

KERNEL = "conv1d"
BLOCK = 128


@triton.jit
def history(x, state, place, channel, channels, KEPT: tl.constexpr):
    inside = channel < channels
    value = tl.load(x + (place - KEPT) * channels + channel, inside & (place >= KEPT), 0.0).to(tl.float32)
    if state is not None:
        value += tl.load(state + channel * KEPT + place, inside & (place < KEPT), 0.0).to(tl.float32)
    return value


# A program walks BLOCK channels through all the steps, so it can replace their state when it is done.
# Next steps: keep the window in registers, and split long sequences.
@triton.jit
def conv1d(
    x, w, bias, state, new_state, q, k, rest, steps, channels, head,
    TAPS: tl.constexpr, SILU: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    blocks = tl.cdiv(channels, BLOCK)
    batch = (tl.program_id(0) // blocks).to(tl.int64)
    channel = (tl.program_id(0) % blocks * BLOCK + tl.arange(0, BLOCK)).to(tl.int64)
    inside = channel < channels
    x += batch * steps * channels
    if state is not None:
        state += batch * channels * (TAPS - 1)
    for step in range(steps):
        total = tl.zeros([BLOCK], tl.float32)
        if bias is not None:
            total += tl.load(bias + channel, inside).to(tl.float32)
        for tap in tl.static_range(TAPS):
            weight = tl.load(w + channel * TAPS + tap, inside).to(tl.float32)
            total += weight * history(x, state, tl.cast(step + tap, tl.int64), channel, channels, TAPS - 1)
        if SILU:
            total *= tl.sigmoid(total)
        row = batch * steps + step
        if q is not None:
            tl.store(q + row * head + channel, total, channel < head)
            tl.store(k + row * head + channel - head, total, (channel >= head) & (channel < 2 * head))
        tl.store(
            rest + row * (channels - 2 * head) + channel - 2 * head, total, inside & (channel >= 2 * head)
        )
    if state is not None:
        for age in tl.static_range(TAPS - 1):
            kept = history(x, state, tl.cast(steps + age, tl.int64), channel, channels, TAPS - 1)
            tl.debug_barrier()
            tl.store(new_state + (batch * channels + channel) * (TAPS - 1) + age, kept, inside)


# This is what is timed. Its parameters are tensors and dimensions, by name. Those that a shape may lack have
# a default.
def run(
    x: Tensor, w: Tensor, B: int, S: int, C: int, K: int, silu: bool,
    bias: Tensor | None = None, state: Tensor | None = None, new_state: Tensor | None = None,
    out: Tensor | None = None, q: Tensor | None = None, k: Tensor | None = None, v: Tensor | None = None,
) -> None:  # fmt: skip
    head = 0 if q is None else q.shape[-1]
    new_state = state if new_state is None else new_state
    rest = out if v is None else v
    conv1d[(B * triton.cdiv(C, BLOCK),)](x, w, bias, state, new_state, q, k, rest, S, C, head, K, silu, BLOCK)
