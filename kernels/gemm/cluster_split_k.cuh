// Split-K in a cluster: adds up the accumulators of its blocks, which each took a part of one tile's K. Each
// chunk goes to one block's reduction buffer through DSMEM, and is added there in the order of K.
//
// The cluster's barrier says that the reduction buffers are free. A consumer arrives as the kernel starts,
// unless the reduction buffer is its stages.
#pragma once

#include "gemm/params.cuh"

namespace kb::gemm {

class ClusterSplitK {
 public:
  __device__ ClusterSplitK(const TilePlan& plan, const Divisor& cluster_splits, const Pipeline& pipeline,
                           int rank, int warp)
      : plan_(plan), cluster_splits_(cluster_splits), pipeline_(pipeline), rank_(rank), warp_(warp) {}

  // Returns a bit for each chunk of each WGMMA tile that is this block's, and now holds the total.
  template <int kWgmmaTiles, int kCount>
  __device__ __forceinline__ unsigned exchange(float (&accumulators)[kWgmmaTiles][kCount],
                                               int rows_left) const {
    constexpr int kChunks = ceil_div(kCount, kChunkAccumulators);
    if (plan_.reduction_buffer_reuses_stages) hopper::cluster_arrive();
    hopper::cluster_wait();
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
    unsigned own_chunks = 0;
    int awaited_accumulators = 0;
#pragma unroll
    for (int i = 0; i < kWgmmaTiles * kChunks; ++i) {
      if (i / kChunks * hopper::kWarpgroupRows >= rows_left || count_of(i) <= 0) continue;
      if (!send(accumulators[i / kChunks], i % kChunks * kChunkAccumulators, count_of(i), number_of(i))) {
        own_chunks |= 1U << i;
        awaited_accumulators += count_of(i) * (plan_.cluster_splits - 1);
      }
    }
    if (own_chunks == 0) return 0;
    if (hopper::elect_one())
      pipeline_.reduction_full[warp_].arrive_expecting(awaited_accumulators * kBytesPerAccumulator);
    pipeline_.reduction_full[warp_].wait_for_cluster(0);
#pragma unroll
    for (int i = 0; i < kWgmmaTiles * kChunks; ++i) {
      if ((own_chunks >> i & 1) != 0)
        add(accumulators[i / kChunks], i % kChunks * kChunkAccumulators, count_of(i), number_of(i));
    }
    return own_chunks;
  }

 private:
  static constexpr int kBytesPerAccumulator = kWarp * sizeof(float);  // of a warp

  // The `count` accumulators from `first` are chunk `number` of the tile. False if it stays in this block.
  template <int kCount>
  __device__ __forceinline__ bool send(const float (&accumulators)[kCount], int first, int count,
                                       int number) const {
    const auto owner = static_cast<int>(cluster_splits_.remainder(number));
    const uint32_t target = slot(number - owner + rank_);
    if (owner == rank_) {
      for_each_word<kCount>(first, count, [&](int i) {
        *word_at(target + i * kBytesPerAccumulator) = {accumulators[first + i], accumulators[first + i + 1],
                                                       accumulators[first + i + 2],
                                                       accumulators[first + i + 3]};
      });
      return false;
    }
    const uint32_t remote = hopper::in_block(target, owner);
    const hopper::Barrier full = pipeline_.reduction_full[warp_].of_block(owner);
    for_each_word<kCount>(first, count, [&](int i) {
      hopper::send(remote + i * kBytesPerAccumulator, full, accumulators + first + i);
    });
    return true;
  }

  template <int kCount>
  __device__ __forceinline__ void add(float (&accumulators)[kCount], int first, int count, int number) const {
#pragma unroll
    for (int i = first; i < first + kChunkAccumulators; ++i) {
      if (i < kCount) accumulators[i] = 0;
    }
#pragma unroll 1
    for (int sender = 0; sender < plan_.cluster_splits; ++sender) {
      const uint32_t source = slot(number - rank_ + sender);
      for_each_word<kCount>(first, count, [&](int i) {
        const float4 part = *word_at(source + i * kBytesPerAccumulator);
        float* four = accumulators + first + i;
        four[0] += part.x, four[1] += part.y, four[2] += part.z, four[3] += part.w;
      });
    }
  }

  // Half a chunk at a time, so that few branches come between the loads or the stores.
  template <int kCount, class Use>
  __device__ __forceinline__ static void for_each_word(int first, int count, const Use& use) {
#pragma unroll
    for (int i = 0; i < kChunkAccumulators / 2; i += 4) {
      if (first + i < kCount) use(i);
    }
    if (count <= kChunkAccumulators / 2) return;
#pragma unroll
    for (int i = kChunkAccumulators / 2; i < kChunkAccumulators; i += 4) {
      if (first + i < kCount) use(i);
    }
  }

  __device__ uint32_t slot(int index) const {
    return pipeline_.stages + plan_.reduction_buffer_offset() + index * plan_.reduction_buffer_slot_bytes() +
           threadIdx.x % kWarp * sizeof(float4);
  }

  __device__ static float4* word_at(uint32_t address) {
    return static_cast<float4*>(__cvta_shared_to_generic(address));
  }

  const TilePlan& plan_;
  const Divisor& cluster_splits_;
  const Pipeline& pipeline_;
  int rank_;
  int warp_;
};

}  // namespace kb::gemm
