// conv1d for small rows, which are bound by the length of a thread's code and not by memory. A thread has a
// few steps of two channels, issues all its loads at once, and has no loop.
//
// Only the first three steps read the old state. They share a block with the thread that writes the new one,
// after a barrier, which makes the update in place safe.
#include "common/launch.cuh"
#include "conv1d/conv1d.h"
#include "conv1d/filter.cuh"

namespace kb::conv1d {
namespace {

constexpr int kChannels = kShortChannels;

template <int kTaps, int kSteps>
__global__ void __launch_bounds__(256) convolve_short(Tensors tensors, Sizes sizes) {
  using Own = Filter<kTaps, kChannels>;
  using Step = typename Own::Step;
  constexpr int kKept = Own::kKept;
  const unsigned channel = table_column() * kChannels;
  const int first = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y) * kSteps;
  const int pitch = sizes.channels;
  const unsigned first_row = blockIdx.z * sizes.steps + first;
  const bf16* x = tensors.x + (first_row * pitch + channel);
  const unsigned state_offset = (blockIdx.z * pitch + channel) * kKept;

  Step history[kKept + kSteps] = {};
#pragma unroll
  for (int i = 0; i < kKept + kSteps; ++i) {
    if (static_cast<unsigned>(first + i - kKept) < static_cast<unsigned>(sizes.steps))
      history[i] = Step::load_constant(x + (i - kKept) * pitch);
  }
  const auto w = Pack<bf16, kChannels * kTaps>::load_constant(tensors.w + channel * kTaps);
  const Step bias = tensors.bias == nullptr ? Step{} : Step::load_constant(tensors.bias + channel);
  typename Own::State state{};
  if (first < kKept && tensors.state != nullptr) state = Own::State::load(tensors.state + state_offset);
  // The last row of the first block has no old state to wait for.
  const bool writes_state = blockIdx.y == 0 && threadIdx.y == blockDim.y - 1 && tensors.new_state != nullptr;
  Step latest[kKept] = {};
#pragma unroll
  for (int i = 0; i < kKept; ++i) {
    if (writes_state) latest[i] = Step::load_constant(x + (sizes.steps - kKept + i - first) * pitch);
  }
  const Destination to = destination_of(sizes, static_cast<int>(channel));
  bf16* out = tensors.output(to.part) + (first_row * to.width + to.column);

  Own filter;
  unpack(w, filter.w);
  unpack(bias, filter.bias);
#pragma unroll
  for (int i = 0; i < kChannels * kKept; ++i) filter.window[i] = history[i % kKept][i / kKept];
#pragma unroll
  for (int early = 0; early < kKept; early += kSteps) {
    if (first != early) continue;
#pragma unroll
    for (int i = 0; i < kChannels * kKept; ++i) {
      if (i % kKept + early < kKept) filter.window[i] = state[i + early];
    }
  }
#pragma unroll
  for (int i = 0; i < kSteps; ++i) {
    const Step result = filter.apply(history[kKept + i], sizes.silu);
    if (first + i < sizes.steps) result.store(out + i * to.width);
  }
  if (blockIdx.y > 0) return;
  float kept[kChannels * kKept];
#pragma unroll
  for (int i = 0; i < kChannels * kKept; ++i) kept[i] = latest[i % kKept][i / kKept];
  __syncthreads();
  if (writes_state) Own::State::from(kept).store(tensors.new_state + state_offset);
}

}  // namespace

void launch_short(const Sizes& sizes, const Tensors& tensors, const TilePlan& plan, Stream stream) {
  const LaunchShape shape{dim3(sizes.channels / (plan.channels * plan.block.columns),
                               ceil_div(sizes.steps, plan.steps * plan.block.rows), sizes.batch),
                          dim3(plan.block.columns, plan.block.rows)};
  with_constant<2, 3, 4>(sizes.taps, [&](auto taps) {
    with_constant<1, 4, 8>(plan.steps, [&](auto steps) {
      launch_kernel(convolve_short<decltype(taps)::value, steps>, shape, stream, tensors, sizes);
    });
  });
}

}  // namespace kb::conv1d
