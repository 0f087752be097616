// Several neighbouring elements, moved by one load or store.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cstring>

#include "kbench/dtype.h"

namespace kb {

// Calls `use` with a value of the C++ type for f32, bf16 or f16.
template <class Use>
void with_float_type(DType dtype, const Use& use) {
  if (dtype == DType::f32) return use(float{});
  if (dtype == DType::bf16) return use(bf16{});
  return use(__half{});
}

// The same, for bf16 or f16.
template <class Use>
void with_16_bit_type(DType dtype, const Use& use) {
  if (dtype == DType::bf16) return use(bf16{});
  return use(__half{});
}

namespace detail {

template <int kBytes>
using Word = std::conditional_t<
    kBytes % 16 == 0, uint4,
    std::conditional_t<kBytes % 8 == 0, uint2,
                       std::conditional_t<kBytes % 4 == 0, uint32_t,
                                          std::conditional_t<kBytes % 2 == 0, uint16_t, uint8_t>>>>;

template <class T>
__device__ auto round_pair(float low, float high) {
  if constexpr (std::is_same_v<T, bf16>) {
    return __floats2bfloat162_rn(low, high);
  } else if constexpr (std::is_same_v<T, __half>) {
    return __floats2half2_rn(low, high);
  } else if constexpr (std::is_same_v<T, e4m3>) {
    return __nv_cvt_float2_to_fp8x2({low, high}, __NV_SATFINITE, __NV_E4M3);
  } else {
    return float2{low, high};
  }
}

}  // namespace detail

// Addresses must be aligned to the largest power of two, up to 16, that divides the pack's size.
template <class T, int kCount>
struct Pack {
  using Word = detail::Word<sizeof(T) * kCount>;
  static constexpr int kWords = sizeof(T) * kCount / sizeof(Word);

  Word words[kWords];

  __device__ static Pack load(const T* source) {
    Pack pack;
#pragma unroll
    for (int i = 0; i < kWords; ++i) pack.words[i] = reinterpret_cast<const Word*>(source)[i];
    return pack;
  }

  // For data that nothing writes while the kernel runs.
  __device__ static Pack load_constant(const T* source) {
    Pack pack;
#pragma unroll
    for (int i = 0; i < kWords; ++i) pack.words[i] = __ldg(reinterpret_cast<const Word*>(source) + i);
    return pack;
  }

  // Rounds to nearest; e4m3 saturates.
  __device__ static Pack from(const float (&values)[kCount]) {
    Pack pack;
    auto* bytes = reinterpret_cast<char*>(pack.words);
#pragma unroll
    for (int i = 0; i < kCount; i += 2) {
      const auto pair = detail::round_pair<T>(values[i], values[i + 1 < kCount ? i + 1 : i]);
      memcpy(bytes + i * sizeof(T), static_cast<const void*>(&pair),
             i + 1 < kCount ? sizeof pair : sizeof(T));
    }
    return pack;
  }

  __device__ void store(T* destination) const {
#pragma unroll
    for (int i = 0; i < kWords; ++i) reinterpret_cast<Word*>(destination)[i] = words[i];
  }

  // Another lane's pack. The whole warp calls this together.
  __device__ Pack from_lane(int lane) const {
    uint32_t registers[sizeof words / 4];
    memcpy(registers, words, sizeof words);
#pragma unroll
    for (uint32_t& value : registers) value = __shfl_sync(~0U, value, lane);
    Pack pack;
    memcpy(pack.words, registers, sizeof words);
    return pack;
  }

  // `index` must be a constant after unrolling, or the pack leaves the registers.
  __device__ float operator[](int index) const {
    const auto* bytes = reinterpret_cast<const char*>(words);
    if constexpr (std::is_same_v<T, bf16> && kCount % 2 == 0) {
      uint32_t pair = 0;
      memcpy(&pair, bytes + index / 2 * sizeof pair, sizeof pair);
      return __uint_as_float(index % 2 == 0 ? pair << 16 : pair & 0xffff0000U);
    } else if constexpr (std::is_same_v<T, e4m3> && kCount % 2 == 0) {
      __nv_fp8x2_storage_t pair = 0;
      memcpy(&pair, bytes + index / 2 * sizeof pair, sizeof pair);
      const __half2 halves = __nv_cvt_fp8x2_to_halfraw2(pair, __NV_E4M3);
      return index % 2 == 0 ? __low2float(halves) : __high2float(halves);
    } else {
      T element;
      memcpy(static_cast<void*>(&element), bytes + index * sizeof(T), sizeof(T));
      return static_cast<float>(element);
    }
  }
};

}  // namespace kb
