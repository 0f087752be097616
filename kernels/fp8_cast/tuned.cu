// The FP8 cast in one pass each way, bound by memory.
//
// A few neighbouring lanes hold a group in registers and agree on its amax by shuffles, so x is read once.
// A thread takes 16 values, to keep enough bytes in flight. Rows that are not a whole
// number of a thread's channels are not aligned either, and go element by element.
#include "common/launch.cuh"
#include "common/pack.cuh"
#include "fp8_cast/fp8_cast.h"

namespace kb::fp8_cast {
namespace {

// A thread's channels of one token. `valid` of them are inside the tensor; the others read as zero.
template <int kChannels, bool kAligned>
struct Slice {
  int64_t offset;
  int64_t group;
  int valid;

  __device__ Slice(const Sizes& sizes, int64_t token) {
    const unsigned channel = table_column() * kChannels;
    offset = token * sizes.width + channel;
    group = token * sizes.groups() + channel / kGroup;
    valid = token < sizes.tokens ? static_cast<int>(sizes.width - channel) : 0;
  }

  template <class T>
  __device__ Pack<T, kChannels> load(const T* tensor) const {
    Pack<T, kChannels> pack{};
    if constexpr (kAligned) {
      if (valid > 0) pack = pack.load_constant(tensor + offset);
    } else {
#pragma unroll
      for (int c = 0; c < kChannels; ++c) {
        if (c < valid) reinterpret_cast<T*>(pack.words)[c] = tensor[offset + c];
      }
    }
    return pack;
  }

  template <class T>
  __device__ void store(const float (&values)[kChannels], T* tensor) const {
    if constexpr (kAligned) {
      if (valid > 0) Pack<T, kChannels>::from(values).store(tensor + offset);
    } else {
#pragma unroll
      for (int c = 0; c < kChannels; ++c) {
        if (c < valid) tensor[offset + c] = T(values[c]);
      }
    }
  }
};

template <int kChannels, bool kAligned>
__global__ void __launch_bounds__(256) quantise(Sizes sizes, Tensors tensors) {
  constexpr int kLanes = kGroup / kChannels;
  constexpr int kTokens = kThreadValues / kChannels;
  const int64_t first = table_row() * kTokens;
  Pack<bf16, kChannels> x[kTokens];
#pragma unroll
  for (int t = 0; t < kTokens; ++t) x[t] = Slice<kChannels, kAligned>(sizes, first + t).load(tensors.x);
#pragma unroll
  for (int t = 0; t < kTokens; ++t) {
    float amax = sizes.min_amax;
#pragma unroll
    for (int c = 0; c < kChannels; ++c) amax = fmaxf(amax, fabsf(x[t][c]));
#pragma unroll
    for (int lanes = kLanes / 2; lanes > 0; lanes /= 2) amax = fmaxf(amax, __shfl_xor_sync(~0U, amax, lanes));
    const float factor = kLargestQ / amax;
    float scaled[kChannels];
#pragma unroll
    for (int c = 0; c < kChannels; ++c) scaled[c] = x[t][c] * factor;
    const Slice<kChannels, kAligned> slice(sizes, first + t);
    slice.store(scaled, tensors.q);
    if (slice.valid > 0 && threadIdx.x % kLanes == 0) tensors.scales[slice.group] = amax / kLargestQ;
  }
}

template <int kChannels, bool kAligned>
__global__ void __launch_bounds__(256) dequantise(Sizes sizes, Tensors tensors) {
  constexpr int kTokens = kThreadValues / kChannels;
  const int64_t first = table_row() * kTokens;
  Pack<e4m3, kChannels> q[kTokens];
  float scales[kTokens];
#pragma unroll
  for (int t = 0; t < kTokens; ++t) {
    const Slice<kChannels, kAligned> slice(sizes, first + t);
    q[t] = slice.load(tensors.q);
    scales[t] = slice.valid > 0 ? __ldg(tensors.scales + slice.group) : 0;
  }
#pragma unroll
  for (int t = 0; t < kTokens; ++t) {
    float scaled[kChannels];
#pragma unroll
    for (int c = 0; c < kChannels; ++c) scaled[c] = q[t][c] * scales[t];
    Slice<kChannels, kAligned>(sizes, first + t).store(scaled, tensors.out);
  }
}

template <bool kQuantise>
void launch_direction(const Sizes& sizes, const Tensors& tensors, const TilePlan& plan, Stream stream) {
  const LaunchShape shape =
      table_launch(int64_t{sizes.groups()} * (kGroup / plan.channels),
                   ceil_div(int64_t{sizes.tokens}, kThreadValues / plan.channels), plan.block);
  with_constant<8, 16>(plan.channels, [&](auto channels) {
    with_constant<0, 1>(sizes.width % plan.channels == 0, [&](auto aligned) {
      constexpr int kChannels = decltype(channels)::value;
      launch_kernel(kQuantise ? quantise<kChannels, aligned> : dequantise<kChannels, aligned>, shape, stream,
                    sizes, tensors);
    });
  });
}

}  // namespace

void launch_tuned_quant(const Sizes& sizes, const Tensors& tensors, const TilePlan& plan, Stream stream) {
  launch_direction<true>(sizes, tensors, plan, stream);
}

void launch_tuned_back(const Sizes& sizes, const Tensors& tensors, const TilePlan& plan, Stream stream) {
  launch_direction<false>(sizes, tensors, plan, stream);
}

}  // namespace kb::fp8_cast
