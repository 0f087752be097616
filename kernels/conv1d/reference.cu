// The plain conv1d: a thread for each output, with channels along the warp, and then a thread for each
// channel's state. The second kernel is what makes the update in place safe.
#include "common/launch.cuh"
#include "common/pack.cuh"
#include "conv1d/conv1d.h"

namespace kb::conv1d {
namespace {

__device__ bf16 history(const Sizes& sizes, const Tensors& tensors, int64_t batch, int64_t step,
                        int64_t channel) {
  const int kept = sizes.taps - 1;
  if (step >= kept) return tensors.x[(batch * sizes.steps + step - kept) * sizes.channels + channel];
  return tensors.state == nullptr ? bf16(0.0F)
                                  : tensors.state[(batch * sizes.channels + channel) * kept + step];
}

template <int kTaps>
__global__ void convolve(Sizes sizes, Tensors tensors) {
  const int64_t channel = table_column();
  const int64_t row = table_row();
  if (channel >= sizes.channels || row >= int64_t{sizes.batch} * sizes.steps) return;
  const int64_t batch = row / sizes.steps;
  const int64_t step = row - batch * sizes.steps;
  float total = tensors.bias == nullptr ? 0.0F : float(tensors.bias[channel]);
#pragma unroll
  for (int tap = 0; tap < kTaps; ++tap) {
    total +=
        float(tensors.w[channel * kTaps + tap]) * float(history(sizes, tensors, batch, step + tap, channel));
  }
  if (sizes.silu) total /= 1 + expf(-total);
  const Destination to = destination_of(sizes, static_cast<int>(channel));
  (to.part == 0   ? tensors.q
   : to.part == 1 ? tensors.k
                  : tensors.rest)[row * to.width + to.column] = bf16(total);
}

template <int kTaps>
__global__ void update_state(Sizes sizes, Tensors tensors) {
  const int64_t channel = table_column();
  const int64_t batch = table_row();
  if (channel >= sizes.channels || batch >= sizes.batch) return;
  bf16 latest[kTaps - 1];
#pragma unroll
  for (int i = 0; i < kTaps - 1; ++i)
    latest[i] = history(sizes, tensors, batch, int64_t{sizes.steps} + i, channel);
#pragma unroll
  for (int i = 0; i < kTaps - 1; ++i)
    tensors.new_state[(batch * sizes.channels + channel) * (kTaps - 1) + i] = latest[i];
}

}  // namespace

void launch_reference(const Sizes& sizes, const Tensors& tensors, Stream stream) {
  with_constant<2, 3, 4>(sizes.taps, [&](auto taps) {
    launch_kernel(convolve<taps>, table_launch(sizes.channels, int64_t{sizes.batch} * sizes.steps), stream,
                  sizes, tensors);
    if (tensors.new_state == nullptr) return;
    launch_kernel(update_state<taps>, table_launch(sizes.channels, sizes.batch), stream, sizes, tensors);
  });
}

}  // namespace kb::conv1d
