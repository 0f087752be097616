// conv1d in one pass. Large shapes are bound by memory and small ones by the latency of a single load.
//
// A thread owns a tile of steps by channels and issues all its loads before it uses any, so it waits for
// memory once. Channels run along the warp, for wide coalesced accesses. Tiles that follow each other in
// time share a block, so the steps they both need, and the weights, come from L1.
//
// Only the first tile in time reads the old state, and the same thread writes the new one, which makes the
// update in place safe without a second kernel.
#include "common/activations.cuh"
#include "common/launch.cuh"
#include "common/pack.cuh"
#include "conv1d/conv1d.h"

namespace kbench::conv1d {
namespace {

template <int kTaps, int kChannels, int kSteps>
struct Tile {
  static constexpr int kKept = kTaps - 1;
  using Step = Pack<bf16, kChannels>;
  using State = Pack<bf16, kChannels * kKept>;  // channel-major, as it is in memory

  Pack<bf16, kChannels * kTaps> w;
  Step bias{};
  Step window[kKept + kSteps]{};  // the steps before the tile, then the tile's own

  __device__ void take_state(const State& state) {
#pragma unroll
    for (int age = 0; age < kKept; ++age) {
      float values[kChannels];
#pragma unroll
      for (int c = 0; c < kChannels; ++c) values[c] = state[c * kKept + age];
      window[age] = Step::from(values);
    }
  }

  __device__ static State to_state(const Step* latest) {
    float values[kChannels * kKept];
#pragma unroll
    for (int i = 0; i < kChannels * kKept; ++i) values[i] = latest[i % kKept][i / kKept];
    return State::from(values);
  }

  __device__ Step output(int step, bool silu) const {
    float totals[kChannels];
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      float total = bias[c];
#pragma unroll
      for (int tap = 0; tap < kTaps; ++tap) total = fmaf(w[c * kTaps + tap], window[step + tap][c], total);
      totals[c] = silu ? fast_silu(total) : total;
    }
    return Step::from(totals);
  }
};

template <int kTaps, int kChannels, int kSteps>
__global__ void __launch_bounds__(256) convolve(Sizes sizes, Tensors tensors, unsigned tiles_in_time) {
  using Work = Tile<kTaps, kChannels, kSteps>;
  using Step = typename Work::Step;
  constexpr int kKept = Work::kKept;
  const unsigned channel = table_column() * kChannels;
  const int64_t row = table_row();
  if (channel >= static_cast<unsigned>(sizes.channels) || row >= int64_t{sizes.batch} * tiles_in_time) return;
  const int64_t batch = kSteps == 1 ? row : sizes.batch == 1 ? 0 : row / tiles_in_time;
  const int first = kSteps == 1 ? 0 : static_cast<int>(row - batch * tiles_in_time) * kSteps;
  const int remaining = kSteps == 1 ? 1 : sizes.steps - first;
  const int64_t pitch = sizes.channels;
  const int64_t state_offset = (batch * pitch + channel) * kKept;
  const bf16* x = tensors.x + (batch * sizes.steps + first) * pitch + channel;

  Work tile;
  typename Work::State state{};
  if (first == 0 && tensors.state != nullptr) state = state.load(tensors.state + state_offset);
#pragma unroll
  for (int step = -kKept; step < kSteps; ++step) {
    if (step < 0 ? first > 0 : step < remaining)
      tile.window[kKept + step] = Step::load_constant(x + step * pitch);
  }
  tile.w = tile.w.load_constant(tensors.w + int64_t{channel} * kTaps);
  if (tensors.bias != nullptr) tile.bias = Step::load_constant(tensors.bias + channel);

  if (first == 0) {
    Step latest[kKept]{};
    const bool updates = tensors.new_state != nullptr;
#pragma unroll
    for (int age = 0; age < kKept; ++age) {
      const int step = remaining - kKept + age;
      if (kSteps > 1 && updates && step >= 0) latest[age] = Step::load_constant(x + step * pitch);
    }
    tile.take_state(state);
    // A sequence shorter than the state keeps some of the old one.
#pragma unroll
    for (int steps = 1; steps <= (kSteps == 1 ? 1 : kKept - 1); ++steps) {
#pragma unroll
      for (int age = 0; age < kKept; ++age) {
        if (remaining == steps) latest[age] = tile.window[steps + age];
      }
    }
    if (updates) Work::to_state(latest).store(tensors.new_state + state_offset);
  }

  const Destination to = destination_of(sizes, static_cast<int>(channel));
  bf16* out = (to.part == 0   ? tensors.q
               : to.part == 1 ? tensors.k
                              : tensors.rest) +
              (batch * sizes.steps + first) * to.width + to.column;
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    const Step result = tile.output(step, sizes.silu);
    if (step < remaining) result.store(out + int64_t{step} * to.width);
  }
}

}  // namespace

void launch_tuned(const Sizes& sizes, const Tensors& tensors, const TilePlan& plan, Stream stream) {
  const auto tiles_in_time = static_cast<unsigned>(ceil_div(int64_t{sizes.steps}, plan.steps));
  const LaunchShape shape =
      table_launch(sizes.channels / plan.channels, int64_t{sizes.batch} * tiles_in_time, plan.block);
  with_constant<2, 3, 4>(sizes.taps, [&](auto taps) {
    with_constant<1, 2, 4, 8>(plan.channels, [&](auto channels) {
      with_constant<1, 4, 8, 16>(plan.steps, [&](auto steps) {
        launch_kernel(convolve<decltype(taps)::value, decltype(channels)::value, steps>, shape, stream, sizes,
                      tensors, tiles_in_time);
      });
    });
  });
}

}  // namespace kbench::conv1d
