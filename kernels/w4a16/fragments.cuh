// The repacked weights, and how a lane turns them into operands.
//
// With lane = 4 * quad + member, a lane has outputs quad and quad + 8 of its tile. A k-block is four slices,
// which each lie in one group, and of each the lane has the eight values of K from 8 * member. A word is the
// operand of one MMA, and takes four of those: register r of the operand has its low and high level at bits
// 4r and 16 + 4r.
#pragma once

#include "common/pack.cuh"
#include "w4a16/tuned.h"

namespace kb::w4a16 {

constexpr int kSliceDepth = 32;

// Of a level in a word: which of the lane's two outputs it has, and which of the word's four values of K.
__device__ constexpr int output_at(int bit) { return bit / 4 % 2; }
__device__ constexpr int depth_at(int bit) { return bit % 16 / 8 * 2 + bit / 16; }

// How a level becomes a number with no conversion. Masked and given the bits of a power of two, a pair of
// levels is two floats, which one exact FMA turns into (level - zero point) / kGain. Levels at bit 4 are used
// where they lie, which saves their shift. In bf16 those reach the exponent, so they are taken as subnormals.
template <class T, int kFirstBit>
struct Encoding {
  static constexpr bool kIsSubnormal = std::is_same_v<T, bf16> && kFirstBit > 0;
  static constexpr uint32_t kBias = kIsSubnormal ? 0 : std::is_same_v<T, bf16> ? 0x4300 : 0x6400;
  static constexpr float kFactor = kIsSubnormal ? 0x1p127F : 1.0F / (1 << kFirstBit);
  static constexpr float kLevelZero = kIsSubnormal ? 0 : std::is_same_v<T, bf16> ? 128 : 1024 * kFactor;
  static constexpr float kGain = kIsSubnormal ? 4 : 1;
};

// A group of one output.
template <class T>
struct Group {
  using Pair = std::conditional_t<std::is_same_v<T, bf16>, __nv_bfloat162, __half2>;

  uint32_t bits;  // the scale below, and the FMA's addend above

  template <int kFirstBit>
  __device__ static Group of(T scale, float zero) {
    using Encoded = Encoding<T, kFirstBit>;
    return {Pack<T, 2>::from({float(scale) * Encoded::kGain, -Encoded::kLevelZero - zero / Encoded::kGain})
                .words[0]};
  }

  __device__ float scale() const { return Pack<T, 2>{{bits}}[0]; }

  // The two levels at kFirstBit and 16 above it. Scaling rounds each weight once.
  template <int kFirstBit, bool kScales>
  __device__ uint32_t dequantise(uint32_t word) const {
    using Encoded = Encoding<T, kFirstBit>;
    uint32_t biased = 0;
    // One instruction for (word & mask) | bias, which the compiler makes two.
    asm("lop3.b32 %0, %1, %2, %3, 0xea;"
        : "=r"(biased)
        : "r"(word), "n"(0x000f000f << kFirstBit), "r"(Encoded::kBias * 0x10001));
    const Pair own = pair_of(bits);
    const Pair factor = pair_of(Pack<T, 2>::from({Encoded::kFactor, Encoded::kFactor}).words[0]);
    Pair weights = __hfma2(pair_of(biased), factor, Pair(own.y, own.y));
    if constexpr (kScales) weights = __hmul2(weights, Pair(own.x, own.x));
    memcpy(&word, static_cast<const void*>(&weights), sizeof word);
    return word;
  }

  __device__ static Pair pair_of(uint32_t word) {
    Pair pair;
    memcpy(static_cast<void*>(&pair), &word, sizeof word);
    return pair;
  }
};

}  // namespace kb::w4a16
