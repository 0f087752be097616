// Causal attention on tensor cores, with a head's keys and values in shared memory.
//
// q and k arrive normalised and q carries the softmax scale in base 2, so a score is within 12 of zero.
// Softmax then needs no running maximum and no rescaling: it is one exponential and one sum.
// A warp takes two tiles of 16 queries, one early and one late, so that all warps have equal work.
// The queries and the result lie by_lanes().
#pragma once

#include "common/activations.cuh"
#include "relax/bf16_parts.cuh"
#include "relax/relax.h"
#include "tile/global_memory.cuh"
#include "tile/hopper_sync.cuh"

namespace kb::relax::attention {

constexpr int kTile = 16;
constexpr int kSpan = 256;  // queries in a block, and keys in shared memory at once
constexpr int kThreads = kSpan / kTile / 2 * kWarp;

template <int kHead, int kBf16Parts>
struct Layout {
  static constexpr int kRowBytes = 2 * kHead + 16;  // padded, so that eight rows miss each other's banks
  static constexpr int kBf16PartBytes = kSpan * kRowBytes;
  static constexpr int kValuesOffset = kBf16Parts * kBf16PartBytes;
  static constexpr int kQueryWords = kHead / kRunChannels * 2 * kBf16Parts;  // of a thread, for one tile
  static constexpr int kLateQueriesOffset = 2 * kValuesOffset;
  static constexpr int kBytes = kLateQueriesOffset + kQueryWords * kThreads * 16;
};

// accumulators (16,16) += a * b, leaving out the MMA of two low bf16 parts.
template <int kBf16Parts>
__device__ void multiply_bf16_parts(float* accumulators, const uint32_t (&a)[kBf16Parts][4],
                                    const uint32_t (&b)[kBf16Parts][4]) {
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    if constexpr (kBf16Parts > 1) {
      multiply_add(accumulators + 4 * half, a[1], b[0] + 2 * half);
      multiply_add(accumulators + 4 * half, a[0], b[1] + 2 * half);
    }
    multiply_add(accumulators + 4 * half, a[0], b[0] + 2 * half);
  }
}

template <int kHead, int kBf16Parts>
struct QueryTile {
  using Shared = Layout<kHead, kBf16Parts>;

  int first;  // position in the sequence
  uint32_t query[kHead / kTile][kBf16Parts][4];
  float mixed[kHead / 2] = {};
  float row_sums[2] = {};

  __device__ static int lane() { return static_cast<int>(threadIdx.x % kWarp); }
  __device__ int position(int half) const { return first + lane() / 4 + 8 * half; }

  // Rows past the sequence repeat its last.
  __device__ const bf16* query_word(int word, const Bf16Parts<kBf16Parts>& wide, int64_t first_token,
                                    int column, int length) const {
    return wide.at(word % kBf16Parts, first_token + min(position(word / kBf16Parts % 2), length - 1),
                   column + word / kBf16Parts / 2 * kRunChannels + lane() % 4 * kChannelsOfLane);
  }

  __device__ void take_query_word(int word, uint4 pairs) {
    const int bf16_part = word % kBf16Parts;
    const int half = word / kBf16Parts % 2;
    auto* parts = query + word / kBf16Parts / 2 * 2;
    parts[0][bf16_part][half] = pairs.x, parts[0][bf16_part][half + 2] = pairs.y;
    parts[1][bf16_part][half] = pairs.z, parts[1][bf16_part][half + 2] = pairs.w;
  }

  // Takes in the 16 keys and values whose rows start at `rows`.
  template <bool kOnDiagonal>
  __device__ void attend(uint32_t rows) {
    const uint32_t keys = rows + (lane() % 8 + lane() / 16 * 8) * Shared::kRowBytes + lane() / 8 % 2 * 16;
    const uint32_t values = rows + Shared::kValuesOffset + lane() % 16 * Shared::kRowBytes + lane() / 16 * 16;
    uint32_t operand[kBf16Parts][4];
    float scores[8] = {};
#pragma unroll
    for (int part = 0; part < kHead / kTile; ++part) {
#pragma unroll
      for (int bf16_part = 0; bf16_part < kBf16Parts; ++bf16_part)
        load_matrices<false>(operand[bf16_part],
                             keys + bf16_part * Shared::kBf16PartBytes + part * 2 * kTile);
      multiply_bf16_parts(scores, query[part], operand);
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const bool is_future = kOnDiagonal && i / 4 * 8 + lane() % 4 * 2 + i % 2 > lane() / 4 + i % 4 / 2 * 8;
      scores[i] = is_future ? 0 : fast_exp2(scores[i]);
      row_sums[i % 4 / 2] += scores[i];
    }
    uint32_t shares[kBf16Parts][4];
#pragma unroll
    for (int i = 0; i < 4 * kBf16Parts; ++i)
      shares[i / 4][i % 4] = take_pair<bf16>(scores[i % 4 * 2], scores[i % 4 * 2 + 1]);
#pragma unroll
    for (int part = 0; part < kHead / kTile; ++part) {
#pragma unroll
      for (int bf16_part = 0; bf16_part < kBf16Parts; ++bf16_part)
        load_matrices<true>(operand[bf16_part],
                            values + bf16_part * Shared::kBf16PartBytes + part * 2 * kTile);
      multiply_bf16_parts(mixed + 8 * part, shares, operand);
    }
  }

  __device__ void attend_span(uint32_t shared, int first_key) {
    const int earlier_keys = min(kSpan, first - first_key);
#pragma unroll 2
    for (int key = 0; key < earlier_keys; key += kTile) attend<false>(shared + key * Shared::kRowBytes);
    if (earlier_keys < kSpan) attend<true>(shared + earlier_keys * Shared::kRowBytes);
  }

  __device__ void store(const Bf16Parts<kBf16Parts>& wide, int64_t first_token, int column,
                        int length) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float factor = fast_reciprocal(sum_lanes<4>(row_sums[half]));
#pragma unroll
      for (int run = 0; run < kHead / kRunChannels; ++run) {
        float values[kChannelsOfLane];
#pragma unroll
        for (int i = 0; i < kChannelsOfLane; ++i) values[i] = mixed[sum_index(run, half, i)] * factor;
        if (position(half) < length)
          wide.store(first_token + position(half), column + run * kRunChannels + lane() % 4 * kChannelsOfLane,
                     values);
      }
    }
  }
};

template <int kHead, int kBf16Parts>
__global__ void __launch_bounds__(kThreads, kHead* kBf16Parts == 32    ? 3
                                            : kHead * kBf16Parts == 64 ? 2
                                                                       : 1)
    attend_in_place(Sizes sizes, Bf16Parts<kBf16Parts> wide) {
  using Shared = Layout<kHead, kBf16Parts>;
  constexpr int kWordsPerRow = kHead / 8;
  extern __shared__ __align__(16) char attention_memory[];
  const uint32_t shared = hopper::shared_address(attention_memory);
  const int sequences = sizes.batch * sizes.heads;
  const int sequence = static_cast<int>(blockIdx.x) % sequences;
  const int first_query = static_cast<int>(gridDim.x - 1 - blockIdx.x) / sequences * kSpan;  // longest first
  const int64_t first_token = int64_t{sequence / sizes.heads} * sizes.length;
  const int column = sequence % sizes.heads * kHead;
  const int warp = static_cast<int>(threadIdx.x / kWarp);
  const auto copy_span = [&](int first_key) {
#pragma unroll
    for (int word = 0; word < kSpan * kWordsPerRow; word += kThreads) {
      const int key = (word + static_cast<int>(threadIdx.x)) / kWordsPerRow;
      const int offset = static_cast<int>(threadIdx.x) % kWordsPerRow * 8;
#pragma unroll
      for (int i = 0; i < 2 * kBf16Parts; ++i) {
        const bf16* source = wide.at(i % kBf16Parts, first_token + min(first_key + key, sizes.length - 1),
                                     (i < kBf16Parts ? kKeysAt : kValuesAt) * sizes.width + column + offset);
        copy_async(shared + i * Shared::kBf16PartBytes + key * Shared::kRowBytes + 2 * offset, source,
                   first_key + key < sizes.length);
      }
    }
  };
  hopper::wait_for_previous_kernel();
  hopper::let_next_kernel_start();

  // The late tile's queries wait in shared memory.
  using Tile = QueryTile<kHead, kBf16Parts>;
  const int query_column = kQueriesAt * sizes.width + column;
  const int late_first = first_query + kSpan - (warp + 1) * kTile;
  uint4* late_queries = reinterpret_cast<uint4*>(attention_memory + Shared::kLateQueriesOffset) + threadIdx.x;
  Tile tile{first_query + warp * kTile, {}};
#pragma unroll
  for (int word = 0; word < Shared::kQueryWords; ++word) {
    tile.take_query_word(word, *reinterpret_cast<const uint4*>(
                                   tile.query_word(word, wide, first_token, query_column, sizes.length)));
    copy_async(hopper::shared_address(late_queries + word * kThreads),
               Tile{late_first, {}}.query_word(word, wide, first_token, query_column, sizes.length), true);
  }

#pragma unroll 1
  for (int turn = 0; turn < 2; ++turn) {
    if (turn == 1) {
      tile = {late_first, {}};
#pragma unroll
      for (int word = 0; word < Shared::kQueryWords; ++word)
        tile.take_query_word(word, late_queries[word * kThreads]);
    }
    for (int first_key = 0; first_key <= first_query; first_key += kSpan) {
      // A lone span is still there for the second tile.
      if (turn == 0 || first_query > 0) {
        __syncthreads();
        copy_span(first_key);
        wait_for_copies();
        __syncthreads();
      }
      if (tile.first < sizes.length) tile.attend_span(shared, first_key);
    }
    tile.store(wide, first_token, query_column, sizes.length);
  }
}

}  // namespace kb::relax::attention
