// The repacked weights, and how a lane turns them into operands.
//
// With lane = 4 * quad + member, a lane has outputs quad and quad + 8 of its tile, and the 16 values of K
// that start at 16 * member of its chunk. Those lie in one group. Each of its four words is the operand of
// one MMA, and takes four of them: register r of the operand has its low and high level at bits 4r and 16 +
// 4r.
#pragma once

#include "common/pack.cuh"
#include "w4a16/tuned.h"

namespace kb::w4a16 {

constexpr int kLaneDepth = kChunkDepth / 4;

// Of a level in a word: which of the lane's two outputs it has, and which of the word's four values of K.
__device__ constexpr int output_at(int bit) { return bit / 4 % 2; }
__device__ constexpr int depth_at(int bit) { return bit % 16 / 8 * 2 + bit / 16; }

// The bits of a power of two whose last place is 1, so that a level can be put in them without a conversion.
template <class T>
constexpr uint32_t kBiasBits = std::is_same_v<T, bf16> ? 0x4300 : 0x6400;

// A group of one output.
template <class T>
struct Group {
  using Pair = std::conditional_t<std::is_same_v<T, bf16>, __nv_bfloat162, __half2>;

  uint32_t bits;  // the scale below, and the biased zero point above

  __device__ static Group of(uint16_t scale_bits, uint32_t zero) {
    return {scale_bits | (kBiasBits<T> + zero) << 16};
  }

  // The two levels at bits 0 and 16. The subtraction is exact, so each weight is rounded once.
  __device__ uint32_t dequantise(uint32_t word) const {
    uint32_t biased = 0;
    // One instruction for (word & mask) | bias, which the compiler makes two.
    asm("lop3.b32 %0, %1, 0x000f000f, %2, 0xea;" : "=r"(biased) : "r"(word), "r"(kBiasBits<T> * 0x10001));
    const Pair own = pair_of(bits);
    const Pair weights = __hmul2(__hsub2(pair_of(biased), Pair(own.y, own.y)), Pair(own.x, own.x));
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
