// Causal attention on tensor cores, with a head's keys and values in shared memory.
//
// q and k arrive normalised and q carries the softmax scale in base 2, so a score is within 12 of zero.
// Softmax then needs no running maximum and no rescaling: it is one exponential and one sum.
// A warp takes two tiles of 16 queries, one early and one late, so that all warps have equal work.
// The queries and the result lie by_lanes().
#pragma once

#include "common/activations.cuh"
#include "common/hopper_sync.cuh"
#include "relax/bf16_parts.cuh"
#include "relax/relax.h"

namespace kb::relax::attention {

constexpr int kTile = 16;
constexpr int kSpan = 256;  // queries in a block, and keys in shared memory at once
constexpr int kThreads = kSpan / kTile / 2 * kWarp;

template <int kHead, int kPlanes>
struct Layout {
  static constexpr int kRowBytes = 2 * kHead + 16;  // padded, so that eight rows miss each other's banks
  static constexpr int kPlaneBytes = kSpan * kRowBytes;
  static constexpr int kValuesOffset = kPlanes * kPlaneBytes;
  static constexpr int kQueryWords = kHead / kRunChannels * 2 * kPlanes;  // of a thread, for one tile
  static constexpr int kLateQueriesOffset = 2 * kValuesOffset;
  static constexpr int kBytes = kLateQueriesOffset + kQueryWords * kThreads * 16;
};

// sums (16,16) += a * b, leaving out the product of two low planes.
template <int kPlanes>
__device__ void multiply_planes(float* sums, const uint32_t (&a)[kPlanes][4],
                                const uint32_t (&b)[kPlanes][4]) {
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    if constexpr (kPlanes > 1) {
      multiply_add(sums + 4 * half, a[1], b[0] + 2 * half);
      multiply_add(sums + 4 * half, a[0], b[1] + 2 * half);
    }
    multiply_add(sums + 4 * half, a[0], b[0] + 2 * half);
  }
}

template <int kHead, int kPlanes>
struct QueryTile {
  using Shared = Layout<kHead, kPlanes>;

  int first;  // position in the sequence
  uint32_t query[kHead / kTile][kPlanes][4];
  float mixed[kHead / 2] = {};
  float totals[2] = {};

  __device__ static int lane() { return static_cast<int>(threadIdx.x % kWarp); }
  __device__ int position(int half) const { return first + lane() / 4 + 8 * half; }

  // Rows past the sequence repeat its last.
  __device__ const bf16* query_word(int word, const Planes<kPlanes>& wide, int64_t first_token, int column,
                                    int length) const {
    return wide.at(word % kPlanes, first_token + min(position(word / kPlanes % 2), length - 1),
                   column + word / kPlanes / 2 * kRunChannels + lane() % 4 * kChannelsOfLane);
  }

  __device__ void take_query_word(int word, uint4 pairs) {
    const int plane = word % kPlanes;
    const int half = word / kPlanes % 2;
    auto* parts = query + word / kPlanes / 2 * 2;
    parts[0][plane][half] = pairs.x, parts[0][plane][half + 2] = pairs.y;
    parts[1][plane][half] = pairs.z, parts[1][plane][half + 2] = pairs.w;
  }

  // Takes in the 16 keys and values whose rows start at `rows`.
  template <bool kOnDiagonal>
  __device__ void attend(uint32_t rows) {
    const uint32_t keys = rows + (lane() % 8 + lane() / 16 * 8) * Shared::kRowBytes + lane() / 8 % 2 * 16;
    const uint32_t values = rows + Shared::kValuesOffset + lane() % 16 * Shared::kRowBytes + lane() / 16 * 16;
    uint32_t operand[kPlanes][4];
    float scores[8] = {};
#pragma unroll
    for (int part = 0; part < kHead / kTile; ++part) {
#pragma unroll
      for (int plane = 0; plane < kPlanes; ++plane)
        load_matrices<false>(operand[plane], keys + plane * Shared::kPlaneBytes + part * 2 * kTile);
      multiply_planes(scores, query[part], operand);
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const bool is_future = kOnDiagonal && i / 4 * 8 + lane() % 4 * 2 + i % 2 > lane() / 4 + i % 4 / 2 * 8;
      scores[i] = is_future ? 0 : fast_exp2(scores[i]);
      totals[i % 4 / 2] += scores[i];
    }
    uint32_t shares[kPlanes][4];
#pragma unroll
    for (int i = 0; i < 4 * kPlanes; ++i)
      shares[i / 4][i % 4] = take_pair<bf16>(scores[i % 4 * 2], scores[i % 4 * 2 + 1]);
#pragma unroll
    for (int part = 0; part < kHead / kTile; ++part) {
#pragma unroll
      for (int plane = 0; plane < kPlanes; ++plane)
        load_matrices<true>(operand[plane], values + plane * Shared::kPlaneBytes + part * 2 * kTile);
      multiply_planes(mixed + 8 * part, shares, operand);
    }
  }

  __device__ void attend_span(uint32_t shared, int first_key) {
    const int earlier_keys = min(kSpan, first - first_key);
#pragma unroll 2
    for (int key = 0; key < earlier_keys; key += kTile) attend<false>(shared + key * Shared::kRowBytes);
    if (earlier_keys < kSpan) attend<true>(shared + earlier_keys * Shared::kRowBytes);
  }

  __device__ void store(const Planes<kPlanes>& wide, int64_t first_token, int column, int length) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float factor = fast_reciprocal(sum_lanes<4>(totals[half]));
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

template <int kHead, int kPlanes>
__global__ void __launch_bounds__(kThreads, kHead* kPlanes == 32    ? 3
                                            : kHead * kPlanes == 64 ? 2
                                                                    : 1)
    attend_in_place(Sizes sizes, Planes<kPlanes> wide) {
  using Shared = Layout<kHead, kPlanes>;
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
      for (int i = 0; i < 2 * kPlanes; ++i) {
        const bf16* source = wide.at(i % kPlanes, first_token + min(first_key + key, sizes.length - 1),
                                     (i < kPlanes ? kKeysAt : kValuesAt) * sizes.width + column + offset);
        copy_async(shared + i * Shared::kPlaneBytes + key * Shared::kRowBytes + 2 * offset, source,
                   first_key + key < sizes.length);
      }
    }
  };
  hopper::wait_for_previous_kernel();
  hopper::let_next_kernel_start();

  // The late tile's queries wait in shared memory.
  using Tile = QueryTile<kHead, kPlanes>;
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
