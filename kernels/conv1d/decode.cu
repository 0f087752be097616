// One step, with the state updated in place and a whole output. A small call is one load's latency plus its
// instructions, so this has as few as it can.
#include "common/launch.cuh"
#include "conv1d/conv1d.h"
#include "conv1d/filter.cuh"

namespace kbench::conv1d {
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

template <int kTaps, int kChannels, bool kHasBias, bool kSilu>
__global__ void __launch_bounds__(kDecodeThreads) decode(Step step) {
  using Own = Filter<kTaps, kChannels>;
  const unsigned channel = (blockIdx.x * kDecodeThreads + threadIdx.x) * kChannels;
  const unsigned element = blockIdx.y * step.channels + channel;
  if (element >= (blockIdx.y + 1) * step.channels) return;
  bf16* kept = step.state + size_t{element} * Own::kKept;
  const auto state = Own::State::load(kept);
  const auto x = Own::Step::load_constant(step.x + element);
  const auto w = Pack<bf16, kChannels * kTaps>::load_constant(step.w + size_t{channel} * kTaps);
  Own filter;
  unpack(kHasBias ? Own::Step::load_constant(step.bias + channel) : typename Own::Step{}, filter.bias);
  unpack(state, filter.window);
  unpack(w, filter.w);
  const auto result = filter.apply(x, kSilu);
  state.from(filter.window).store(kept);
  result.store(step.out + element);
}

}  // namespace

void launch_decode(const Sizes& sizes, const Tensors& t, const TilePlan& plan, Stream stream) {
  const Step step{t.x, t.w, t.bias, t.new_state, t.rest, static_cast<unsigned>(sizes.channels)};
  const LaunchShape shape{dim3(ceil_div(sizes.channels / plan.channels, kDecodeThreads), sizes.batch),
                          kDecodeThreads};
  with_constant<2, 3, 4>(sizes.taps, [&](auto taps) {
    with_constant<1, 2, 4, 8>(plan.channels, [&](auto channels) {
      with_constant<0, 1>(sizes.silu, [&](auto silu) {
        constexpr int kTaps = decltype(taps)::value;
        constexpr int kChannels = decltype(channels)::value;
        launch_kernel(t.bias == nullptr ? decode<kTaps, kChannels, false, silu == 1>
                                        : decode<kTaps, kChannels, true, silu == 1>,
                      shape, stream, step);
      });
    });
  });
}

}  // namespace kbench::conv1d
