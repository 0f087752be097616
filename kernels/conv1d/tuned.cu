// conv1d in one pass. Large shapes are bound by memory and small ones by the latency of a single load.
//
// A thread owns a few channels over a span of steps, with the weights and the sliding window in registers.
// It loads four steps at once, and the next four before it computes these, so memory is never idle.
// Channels run along the warp, for wide coalesced accesses.
//
// Only the first span in time reads the old state, and the same thread writes the new one, which makes the
// update in place safe without a second kernel.
#include "common/launch.cuh"
#include "conv1d/conv1d.h"
#include "conv1d/filter.cuh"

namespace kb::conv1d {
namespace {

// Those of `steps` whose index is from `least` up to `count`. The others keep their contents.
template <class Step, int kCount>
__device__ void load_steps(Step (&steps)[kCount], const bf16* x, int pitch, int least, int count) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (i >= least && i < count) steps[i] = Step::load_constant(x + int64_t{pitch} * i);
  }
}

// kBatch steps are loaded at once. It is 1 only when that is the whole sequence.
template <int kTaps, int kChannels, int kBatch>
__global__ void __launch_bounds__(256)
    convolve(Sizes sizes, Tensors tensors, int span, unsigned spans, unsigned rows) {
  using Own = Filter<kTaps, kChannels>;
  using Step = typename Own::Step;
  constexpr int kKept = Own::kKept;
  const unsigned channel = table_column() * kChannels;
  const auto row = static_cast<unsigned>(table_row());
  if (channel >= static_cast<unsigned>(sizes.channels) || row >= rows) return;
  const unsigned batch = kBatch == 1 ? row : sizes.batch == 1 ? 0 : row / spans;
  const int first = kBatch == 1 ? 0 : static_cast<int>(row - batch * spans) * span;
  const int count = kBatch == 1 ? 1 : min(span, sizes.steps - first);
  const int pitch = sizes.channels;
  const int64_t first_row = kBatch == 1 ? batch : int64_t{batch} * sizes.steps + first;
  const bf16* x = tensors.x + first_row * pitch + channel;

  Step current[kBatch] = {};
  load_steps(current, x, pitch, 0, count);
  const auto w = Pack<bf16, kChannels * kTaps>::load_constant(tensors.w + int64_t{channel} * kTaps);
  const Step bias = tensors.bias == nullptr ? Step{} : Step::load_constant(tensors.bias + channel);
  Own filter;
  if (first > 0) {
    Step before[kKept];
    load_steps(before, x - int64_t{pitch} * kKept, pitch, 0, kKept);
#pragma unroll
    for (int i = 0; i < kChannels * kKept; ++i) filter.window[i] = before[i % kKept][i / kKept];
  } else {
    const int64_t state_offset = (int64_t{batch} * pitch + channel) * kKept;
    const auto state =
        tensors.state == nullptr ? typename Own::State{} : Own::State::load(tensors.state + state_offset);
    // A sequence shorter than the state keeps some of the old one.
    const int missing = kBatch == 1 ? kKept - 1 : kKept - sizes.steps;
    Step latest[kKept] = {};
    if constexpr (kBatch == 1) {
      latest[kKept - 1] = current[0];
    } else {
      load_steps(latest, x + int64_t{pitch} * -missing, pitch, missing, kKept);
    }
    unpack(state, filter.window);
    Own next;
    unpack(state, next.window);
#pragma unroll
    for (int i = 0; i < kKept; ++i) {
      if (i >= missing) next.push(latest[i]);
    }
    if (tensors.new_state != nullptr) state.from(next.window).store(tensors.new_state + state_offset);
  }
  unpack(w, filter.w);
  unpack(bias, filter.bias);

  const Destination to = destination_of(sizes, static_cast<int>(channel));
  bf16* out = tensors.output(to.part) + first_row * to.width + to.column;
#pragma unroll 1
  for (int left = count; left > 0; left -= kBatch) {
    Step ahead[kBatch] = {};
    x += int64_t{pitch} * kBatch;
    load_steps(ahead, x, pitch, 0, left - kBatch);
#pragma unroll
    for (int i = 0; i < kBatch; ++i, out += to.width) {
      const Step result = filter.apply(current[i], sizes.silu);
      if (i < left) result.store(out);
      current[i] = ahead[i];
    }
  }
}

}  // namespace

void launch_tuned(const Sizes& sizes, const Tensors& tensors, const TilePlan& plan, Stream stream) {
  if (plan.kernel == Kernel::decode) return launch_decode(sizes, tensors, plan, stream);
  if (plan.kernel == Kernel::short_rows) return launch_short(sizes, tensors, plan, stream);
  const int64_t spans = ceil_div(int64_t{sizes.steps}, plan.steps);
  const int64_t rows = sizes.batch * spans;
  if (rows > kMaxSize) throw Unsupported("B * S is over ", kMaxSize * plan.steps);
  const LaunchShape shape = table_launch(sizes.channels / plan.channels, rows, plan.block);
  with_constant<2, 3, 4>(sizes.taps, [&](auto taps) {
    with_constant<1, 2, 4, 8>(plan.channels, [&](auto channels) {
      constexpr int kTaps = decltype(taps)::value;
      launch_kernel(sizes.steps == 1 ? convolve<kTaps, channels, 1> : convolve<kTaps, channels, 4>, shape,
                    stream, sizes, tensors, plan.steps, spans, rows);
    });
  });
}

}  // namespace kb::conv1d
