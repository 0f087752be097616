// One step, with the state updated in place and a whole output. A small call is one load's latency plus its
// instructions, so this has as few as it can. Its blocks cover the channels exactly, which spares a branch.
#include "common/launch.cuh"
#include "conv1d/conv1d.h"
#include "conv1d/filter.cuh"

namespace kb::conv1d {
namespace {

// Small enough for one line of the constant cache.
struct Step {
  const bf16* x;
  const bf16* w;
  const bf16* bias;
  bf16* state;
  bf16* out;
  unsigned channels;
};

template <int kTaps, int kChannels, int kThreads, bool kHasBias, bool kSilu>
__global__ void __launch_bounds__(kThreads) decode(Step step) {
  using Own = Filter<kTaps, kChannels>;
  const unsigned channel = (blockIdx.x * kThreads + threadIdx.x) * kChannels;
  const unsigned element = blockIdx.y * step.channels + channel;

  bf16* kept = step.state + size_t{element} * Own::kKept;
  const auto state = Own::State::load(kept);
  const auto x = Own::Step::load_constant(step.x + element);
  const auto w = Pack<bf16, kChannels * kTaps>::load_constant(step.w + size_t{channel} * kTaps);
  Own filter;
  unpack(kHasBias ? Own::Step::load_constant(step.bias + channel) : typename Own::Step{}, filter.bias);
  unpack(state, filter.window);
  unpack(w, filter.w);
  Own next = filter;
  next.push(x);
  state.from(next.window).store(kept);
  filter.apply(x, kSilu).store(step.out + element);
}

template <int kTaps, int kChannels, int kThreads>
auto* choose_kernel(bool has_bias, bool silu) {
  if (has_bias)
    return silu ? decode<kTaps, kChannels, kThreads, true, true>
                : decode<kTaps, kChannels, kThreads, true, false>;
  return silu ? decode<kTaps, kChannels, kThreads, false, true>
              : decode<kTaps, kChannels, kThreads, false, false>;
}

}  // namespace

void launch_decode(const Sizes& sizes, const Tensors& t, const TilePlan& plan, Stream stream) {
  const Step step{t.x, t.w, t.bias, t.new_state, t.rest, static_cast<unsigned>(sizes.channels)};
  const LaunchShape shape{dim3(sizes.channels / plan.channels / plan.block.columns, sizes.batch),
                          dim3(plan.block.columns)};
  with_constant<2, 3, 4>(sizes.taps, [&](auto taps) {
    with_constant<1, 2, 4>(plan.channels, [&](auto channels) {
      with_constant<32, 64, 128>(plan.block.columns, [&](auto threads) {
        launch_kernel(choose_kernel<decltype(taps)::value, decltype(channels)::value, threads>(
                          t.bias != nullptr, sizes.silu),
                      shape, stream, step);
      });
    });
  });
}

}  // namespace kb::conv1d
