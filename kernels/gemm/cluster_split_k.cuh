// How the persistent GEMM deals a tile out between the blocks that split its K: a chunk to each in turn.
//
// The cluster's barrier says that the reduction buffers are free. A consumer arrives as the kernel starts,
// unless the reduction buffer is its stages.
#pragma once

#include "gemm/params.cuh"
#include "tile/split_k.cuh"

namespace kb::gemm {

class ClusterSplitK {
 public:
  __device__ ClusterSplitK(const TilePlan& plan, const Divisor& cluster_splits, const SharedMemory& shared,
                           int rank, int warp)
      : plan_(plan), cluster_splits_(cluster_splits), shared_(shared), rank_(rank), warp_(warp) {}

  // Returns a bit for each chunk of each WGMMA tile that is this block's, and now holds the total.
  template <int kWgmmaTiles, int kCount>
  __device__ __forceinline__ unsigned exchange(float (&accumulators)[kWgmmaTiles][kCount],
                                               int rows_left) const {
    constexpr int kChunks = ceil_div(kCount, kChunkAccumulators);
    if (plan_.reduction_buffer_reuses_stages) hopper::cluster_arrive();
    hopper::cluster_wait();
    const tile::SplitK split_k{static_cast<uint32_t>(shared_.stages + plan_.reduction_buffer_offset() +
                                                     threadIdx.x % kWarp * sizeof(float4)),
                               plan_.reduction_buffer_slot_bytes(), shared_.reduction_full[warp_],
                               plan_.cluster_splits, rank_};
    const auto number_of = [&](int i) {
      return (warp_ * kWgmmaTiles + i / kChunks) * plan_.chunks() + i % kChunks;
    };
    const auto count_of = [&](int i) {
      const int first = i % kChunks * kChunkAccumulators;
      const int left = plan_.columns / 2 - first;
      return left <= 0 ? 0
                       : min(left > kChunkAccumulators / 2 ? kChunkAccumulators : kChunkAccumulators / 2,
                             kCount - first);
    };
    const auto chunk_at = [&](int i) { return accumulators[i / kChunks] + i % kChunks * kChunkAccumulators; };
    const auto words_of = [&](int i) {
      return Words{kCount - i % kChunks * kChunkAccumulators, count_of(i)};
    };
    unsigned own_chunks = 0;
    int own_accumulators = 0;
#pragma unroll
    for (int i = 0; i < kWgmmaTiles * kChunks; ++i) {
      if (i / kChunks * hopper::kWarpgroupRows >= rows_left || count_of(i) <= 0) continue;
      const auto owner = static_cast<int>(cluster_splits_.remainder(number_of(i)));
      split_k.send(chunk_at(i), owner, number_of(i) - owner, words_of(i));
      if (owner == rank_) {
        own_chunks |= 1U << i;
        own_accumulators += count_of(i);
      }
    }
    if (own_chunks == 0) return 0;
    split_k.wait(own_accumulators * tile::SplitK::kBytesPerAccumulator, true);
#pragma unroll
    for (int i = 0; i < kWgmmaTiles * kChunks; ++i) {
      if ((own_chunks >> i & 1) == 0) continue;
#pragma unroll
      for (int j = 0; j < kChunkAccumulators; ++j) {
        if (j < words_of(i).in_registers) chunk_at(i)[j] = 0;
      }
      split_k.add_to(chunk_at(i), number_of(i) - rank_, words_of(i));
    }
    return own_chunks;
  }

 private:
  // Goes through a chunk half at a time, so that few branches come between the loads or the stores.
  struct Words {
    int in_registers;  // accumulators from the chunk's first on, which is a constant
    int count;

    template <class Use>
    __device__ __forceinline__ void operator()(const Use& use) const {
#pragma unroll
      for (int i = 0; i < kChunkAccumulators / 2; i += 4) {
        if (i < in_registers) use(i);
      }
      if (count <= kChunkAccumulators / 2) return;
#pragma unroll
      for (int i = kChunkAccumulators / 2; i < kChunkAccumulators; i += 4) {
        if (i < in_registers) use(i);
      }
    }
  };

  const TilePlan& plan_;
  const Divisor& cluster_splits_;
  const SharedMemory& shared_;
  int rank_;
  int warp_;
};

}  // namespace kb::gemm
