// Ends one step of the relaxation and starts the next: updates z, and normalises it for both branches.
// It is bound by memory. A warp takes a token, and holds up to 512 of its channels in registers.
#pragma once

#include "common/launch.cuh"
#include "relax/bf16_parts.cuh"
#include "relax/relax.h"
#include "tile/hopper_sync.cuh"

namespace kb::relax {

template <int kBf16Parts>
struct Advance {
  static constexpr int kWidth = 4;
  static constexpr int kHeld = 4;
  static constexpr int kPassChannels = kHeld * kWarp * kWidth;
  using Values = Pack<float, kWidth>;

  int width;
  float eps;
  float decay;  // 1 + c
  const float* x_in;
  const float* previous;  // z, or x_in before the first step has ended
  float* z;               // null before the first step, when there is nothing to update
  Bf16Parts<kBf16Parts> branches;
  Bf16Parts<kBf16Parts> normalised;

  __device__ static int channel(int pass, int held) {
    return pass + (held * kWarp + static_cast<int>(threadIdx.x % kWarp)) * kWidth;
  }

  // Channels past the width read as zero.
  __device__ void load(const float* tensor, int64_t token, int pass, Values (&values)[kHeld]) const {
#pragma unroll
    for (int h = 0; h < kHeld; ++h) {
      values[h] =
          channel(pass, h) < width ? Values::load(tensor + token * width + channel(pass, h)) : Values{};
    }
  }

  __device__ void update(int64_t token, int pass, Values (&state)[kHeld]) const {
    Values inputs[kHeld];
    load(previous, token, pass, state);
    if (z != nullptr) load(x_in, token, pass, inputs);
    // Those two were written at least two kernels ago, so only the branches have to be waited for.
    hopper::wait_for_previous_kernel();
    hopper::let_next_kernel_start();
    if (z == nullptr) return;
    Pack<bf16, kWidth> parts[kHeld][kBf16Parts] = {};
#pragma unroll
    for (int i = 0; i < kHeld * kBf16Parts; ++i) {
      const int c = channel(pass, i / kBf16Parts);
      if (c < width)
        parts[i / kBf16Parts][i % kBf16Parts] =
            Pack<bf16, kWidth>::load(branches.at(i % kBf16Parts, token, c));
    }
#pragma unroll
    for (int h = 0; h < kHeld; ++h) {
      float next[kWidth];
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        const float branch = kBf16Parts == 1 ? parts[h][0][i] : parts[h][0][i] + parts[h][kBf16Parts - 1][i];
        next[i] = state[h][i] + eps * (inputs[h][i] + branch - decay * state[h][i]);
      }
      state[h] = Values::from(next);
      if (channel(pass, h) < width) state[h].store(z + token * width + channel(pass, h));
    }
  }

  // Visits a token's new values, reading them back only when they did not all fit in registers.
  template <class Visit>
  __device__ void revisit(int64_t token, Values (&state)[kHeld], const Visit& visit) const {
    for (int pass = 0; pass < width; pass += kPassChannels) {
      if (width > kPassChannels) load(z == nullptr ? previous : z, token, pass, state);
#pragma unroll
      for (int h = 0; h < kHeld; ++h) {
        if (channel(pass, h) < width) visit(channel(pass, h), state[h]);
      }
    }
  }
};

template <int kBf16Parts>
__global__ void __launch_bounds__(256) advance(Advance<kBf16Parts> job) {
  using Job = Advance<kBf16Parts>;
  using Values = typename Job::Values;
  const int64_t token = flat_index() / kWarp;
  if (token >= job.normalised.rows) return;
  Values state[Job::kHeld];
  float sum = 0;
  for (int pass = 0; pass < job.width; pass += Job::kPassChannels) {
    job.update(token, pass, state);
#pragma unroll
    for (int i = 0; i < Job::kHeld * Job::kWidth; ++i) sum += state[i / Job::kWidth][i % Job::kWidth];
  }
  const float mean = sum_lanes(sum) / static_cast<float>(job.width);
  float squares = 0;
  job.revisit(token, state, [&](int, const Values& values) {
#pragma unroll
    for (int i = 0; i < Job::kWidth; ++i) squares += (values[i] - mean) * (values[i] - mean);
  });
  const float factor = rsqrtf(sum_lanes(squares) / static_cast<float>(job.width) + kLayerNormEps);
  job.revisit(token, state, [&](int channel, const Values& values) {
    float results[Job::kWidth];
#pragma unroll
    for (int i = 0; i < Job::kWidth; ++i) results[i] = (values[i] - mean) * factor;
    job.normalised.store(token, channel, results);
  });
}

}  // namespace kb::relax
