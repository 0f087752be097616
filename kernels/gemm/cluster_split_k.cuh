// Adds up the sums of a cluster's blocks, which each took a part of one tile's K. Each chunk goes to one
// block's inbox, and is added there in the order of K.
//
// The cluster's barrier says that the inboxes are free. A consumer arrives as the kernel starts, unless the
// inbox is its stages.
#pragma once

#include "gemm/params.cuh"

namespace kb::gemm {

class SplitSums {
 public:
  __device__ SplitSums(const TilePlan& plan, const Divisor& splits, const Pipeline& pipeline, int rank,
                       int warp)
      : plan_(plan), splits_(splits), pipeline_(pipeline), rank_(rank), warp_(warp) {}

  // Returns a bit for each chunk of each strip that is this block's, and now holds the total.
  template <int kStrips, int kCount>
  __device__ __forceinline__ unsigned exchange(float (&sums)[kStrips][kCount], int rows_left) const {
    constexpr int kChunks = ceil_div(kCount, kChunkSums);
    if (plan_.inbox_reuses_stages) hopper::cluster_arrive();
    hopper::cluster_wait();
    const auto number_of = [&](int i) {
      return (warp_ * kStrips + i / kChunks) * plan_.chunks() + i % kChunks;
    };
    const auto count_of = [&](int i) {
      const int first = i % kChunks * kChunkSums;
      const int left = plan_.columns / 2 - first;
      return left <= 0 ? 0 : min(left > kChunkSums / 2 ? kChunkSums : kChunkSums / 2, kCount - first);
    };
    unsigned own_chunks = 0;
    int awaited_sums = 0;
#pragma unroll
    for (int i = 0; i < kStrips * kChunks; ++i) {
      if (i / kChunks * hopper::kWarpgroupRows >= rows_left || count_of(i) <= 0) continue;
      if (!send(sums[i / kChunks], i % kChunks * kChunkSums, count_of(i), number_of(i))) {
        own_chunks |= 1U << i;
        awaited_sums += count_of(i) * (plan_.splits - 1);
      }
    }
    if (own_chunks == 0) return 0;
    if (hopper::elect_one()) pipeline_.inbox_filled[warp_].arrive_expecting(awaited_sums * kBytesPerSum);
    pipeline_.inbox_filled[warp_].wait_for_cluster(0);
#pragma unroll
    for (int i = 0; i < kStrips * kChunks; ++i) {
      if ((own_chunks >> i & 1) != 0)
        add(sums[i / kChunks], i % kChunks * kChunkSums, count_of(i), number_of(i));
    }
    return own_chunks;
  }

 private:
  static constexpr int kBytesPerSum = kWarp * sizeof(float);  // of a warp

  // The `count` sums from `first` are chunk `number` of the tile. False if it stays in this block.
  template <int kCount>
  __device__ __forceinline__ bool send(const float (&sums)[kCount], int first, int count, int number) const {
    const auto owner = static_cast<int>(splits_.remainder(number));
    const uint32_t target = slot(number - owner + rank_);
    if (owner == rank_) {
      for_each_word<kCount>(first, count, [&](int i) {
        *word_at(target + i * kBytesPerSum) = {sums[first + i], sums[first + i + 1], sums[first + i + 2],
                                               sums[first + i + 3]};
      });
      return false;
    }
    const uint32_t remote = hopper::in_block(target, owner);
    const hopper::Barrier filled = pipeline_.inbox_filled[warp_].of_block(owner);
    for_each_word<kCount>(first, count,
                          [&](int i) { hopper::send(remote + i * kBytesPerSum, filled, sums + first + i); });
    return true;
  }

  template <int kCount>
  __device__ __forceinline__ void add(float (&sums)[kCount], int first, int count, int number) const {
#pragma unroll
    for (int i = first; i < first + kChunkSums; ++i) {
      if (i < kCount) sums[i] = 0;
    }
#pragma unroll 1
    for (int sender = 0; sender < plan_.splits; ++sender) {
      const uint32_t source = slot(number - rank_ + sender);
      for_each_word<kCount>(first, count, [&](int i) {
        const float4 part = *word_at(source + i * kBytesPerSum);
        float* four = sums + first + i;
        four[0] += part.x, four[1] += part.y, four[2] += part.z, four[3] += part.w;
      });
    }
  }

  // Half a chunk at a time, so that few branches come between the loads or the stores.
  template <int kCount, class Use>
  __device__ __forceinline__ static void for_each_word(int first, int count, const Use& use) {
#pragma unroll
    for (int i = 0; i < kChunkSums / 2; i += 4) {
      if (first + i < kCount) use(i);
    }
    if (count <= kChunkSums / 2) return;
#pragma unroll
    for (int i = kChunkSums / 2; i < kChunkSums; i += 4) {
      if (first + i < kCount) use(i);
    }
  }

  __device__ uint32_t slot(int index) const {
    return pipeline_.stages + plan_.inbox_offset() + index * plan_.inbox_slot_bytes() +
           threadIdx.x % kWarp * sizeof(float4);
  }

  __device__ static float4* word_at(uint32_t address) {
    return static_cast<float4*>(__cvta_shared_to_generic(address));
  }

  const TilePlan& plan_;
  const Divisor& splits_;
  const Pipeline& pipeline_;
  int rank_;
  int warp_;
};

}  // namespace kb::gemm
