// Warp-wide MMAs and reductions.
//
// A 16x16 operand is four registers of two values: lane l holds columns 2(l%4) and the next of row l/4,
// then of row l/4 + 8, then the same 8 columns on. Two 16x8 results side by side have that layout too.
#pragma once

#include "common/pack.cuh"
#include "common/tiling.h"

namespace kb {

// Over each run of `kLanes` neighbouring lanes.
template <int kLanes = kWarp>
__device__ float sum_lanes(float value) {
#pragma unroll
  for (int lanes = kLanes / 2; lanes > 0; lanes /= 2) value += __shfl_xor_sync(~0U, value, lanes);
  return value;
}

// Over this lane and those before it.
__device__ inline int sum_through_lane(int value) {
#pragma unroll
  for (unsigned distance = 1; distance < kWarp; distance *= 2) {
    const int earlier = __shfl_up_sync(~0U, value, distance);
    if (threadIdx.x % kWarp >= distance) value += earlier;
  }
  return value;
}

// Over the lanes whose numbers differ from this one's only in the bits from kFirstBit to kLastBit.
template <int kFirstBit, int kLastBit, class Combine>
__device__ float reduce_lanes(float value, const Combine& combine) {
#pragma unroll
  for (int bit = kFirstBit; bit <= kLastBit; ++bit)
    value = combine(value, __shfl_xor_sync(~0U, value, 1 << bit));
  return value;
}

// Rounds two values into one register, and leaves in them what the rounding lost.
template <class T>
__device__ uint32_t take_pair(float& first, float& second) {
  const auto pair = Pack<T, 2>::from({first, second});
  first -= pair[0];
  second -= pair[1];
  return pair.words[0];
}

// Lane l names row l%8 of 8x8 matrix l/8.
template <bool kTransposed>
__device__ void load_matrices(uint32_t (&registers)[4], uint32_t row_address) {
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(registers[0]), "=r"(registers[1]), "=r"(registers[2]), "=r"(registers[3])
                 : "r"(row_address));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(registers[0]), "=r"(registers[1]), "=r"(registers[2]), "=r"(registers[3])
                 : "r"(row_address));
  }
}

__device__ inline uint4 load_shared_word(uint32_t address) {
  uint4 word;
  asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(word.x), "=r"(word.y), "=r"(word.z), "=r"(word.w)
               : "r"(address)
               : "memory");
  return word;
}

// Of an 8x8 matrix of 16-bit values, held two to a lane.
__device__ inline uint32_t transpose_matrix(uint32_t pair) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
  return pair;
}

// Rounds a 16x8 result to e4m3 and transposes it. Lane l gets four rows of column l/4, from transposed_row()
// on.
__device__ inline uint32_t transpose_to_e4m3(const float* accumulators) {
  const uint32_t own = transpose_matrix(
      Pack<e4m3, 4>::from({accumulators[0], accumulators[2], accumulators[1], accumulators[3]}).words[0]);
  return __byte_perm(own, __shfl_xor_sync(~0U, own, 1), threadIdx.x % 2 == 0 ? 0x6420 : 0x3175);
}
__device__ inline unsigned transposed_row() { return threadIdx.x % 2 * 8 + threadIdx.x % 4 / 2 * 4; }

#define KB_MMA(instruction, sum)                                                                         \
  asm("mma.sync.aligned." instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : sum(accumulators[0]), sum(accumulators[1]), sum(accumulators[2]), sum(accumulators[3])           \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// accumulators (16,8) += a (16,k) * b (k,8), where k is 32 bytes of `In`. A float stands for TF32.
template <class In = bf16, class Accumulator>
__device__ void multiply_add(Accumulator* accumulators, const uint32_t (&a)[4], const uint32_t* b) {
  if constexpr (std::is_same_v<In, int8_t>) {
    KB_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
  } else if constexpr (std::is_same_v<In, float>) {
    KB_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f");
  } else if constexpr (std::is_same_v<In, f16>) {
    KB_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
  } else {
    static_assert(std::is_same_v<In, bf16>);
    KB_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
  }
}

#undef KB_MMA

namespace hopper {

template <bool kTransposed>
__device__ void store_matrices(uint32_t row_address, const uint32_t (&registers)[4]) {
  if constexpr (kTransposed) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
                 :
                 : "r"(row_address), "r"(registers[0]), "r"(registers[1]), "r"(registers[2]),
                   "r"(registers[3])
                 : "memory");
  } else {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                 :
                 : "r"(row_address), "r"(registers[0]), "r"(registers[1]), "r"(registers[2]),
                   "r"(registers[3])
                 : "memory");
  }
}

}  // namespace hopper
}  // namespace kb
