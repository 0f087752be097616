// Adds up the sums of a cluster's blocks, which each took a part of one tile's K. Each chunk goes to one
// block, through the shared memory that held its stages, and is added there in the order of K.
#pragma once

#include "common/hopper_sync.cuh"
#include "gemm/tiles.h"

namespace kb::gemm {

class SplitSums {
 public:
  __device__ SplitSums(uint32_t stages, int splits, int rank)
      : stages_(stages), splits_(splits), rank_(rank) {}

  // Leaves in `own_chunks` a bit for each chunk of a strip that is this block's, and now holds the total.
  template <int kStrips, int kCount, class HasRows>
  __device__ void exchange(float (&sums)[kStrips][kCount], int warp, const HasRows& has_rows,
                           unsigned (&own_chunks)[kStrips]) const {
    constexpr int kChunks = (kCount + kChunkSums - 1) / kChunkSums;
    wait_for_free_stages();
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) {
      if (has_rows(strip)) send(sums[strip], (warp * kStrips + strip) * kChunks);
    }
    hopper::cluster_sync();
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) {
      if (has_rows(strip)) own_chunks[strip] = add(sums[strip], (warp * kStrips + strip) * kChunks);
    }
  }

  // For the warps that hold no sums, since a cluster's barriers count every thread.
  __device__ static void stand_by() {
    wait_for_free_stages();
    hopper::cluster_sync();
  }

 private:
  __device__ static void wait_for_free_stages() { hopper::cluster_arrive(), hopper::cluster_wait(); }

  // `first_chunk` numbers this warp's strip of chunks among the tile's.
  template <int kCount>
  __device__ void send(const float (&sums)[kCount], int first_chunk) const {
#pragma unroll
    for (int first = 0; first < kCount; first += kChunkSums) {
      const int chunk = first_chunk + first / kChunkSums;
      const int owner = chunk % splits_;
      const uint32_t target = hopper::in_block(slot(chunk - owner + rank_), owner);
      auto* local = static_cast<float4*>(__cvta_shared_to_generic(slot(chunk)));
#pragma unroll
      for (int i = 0; i < kChunkSums; i += 4) {
        if (first + i >= kCount) break;
        const float* four = sums + first + i;
        if (owner == rank_) {
          local[i / 4 * kWarp] = {four[0], four[1], four[2], four[3]};
        } else {
          hopper::store_in_block(target + i * kBytesPerSum, four);
        }
      }
    }
  }

  template <int kCount>
  __device__ unsigned add(float (&sums)[kCount], int first_chunk) const {
    unsigned own_chunks = 0;
#pragma unroll
    for (int first = 0; first < kCount; first += kChunkSums) {
      const int chunk = first_chunk + first / kChunkSums;
      if (chunk % splits_ != rank_) continue;
      own_chunks |= 1U << (first / kChunkSums);
#pragma unroll 1
      for (int sender = 0; sender < splits_; ++sender) {
        const auto* source =
            static_cast<const float4*>(__cvta_shared_to_generic(slot(chunk - rank_ + sender)));
#pragma unroll
        for (int i = 0; i < kChunkSums; i += 4) {
          if (first + i >= kCount) break;
          const float4 part = source[i / 4 * kWarp];
          const float parts[] = {part.x, part.y, part.z, part.w};
#pragma unroll
          for (int j = 0; j < 4; ++j)
            sums[first + i + j] = sender == 0 ? parts[j] : sums[first + i + j] + parts[j];
        }
      }
    }
    return own_chunks;
  }

  static constexpr int kChunkSums = kChunkColumns / 2;        // of a thread
  static constexpr int kBytesPerSum = kWarp * sizeof(float);  // of a warp

  __device__ uint32_t slot(int index) const {
    return stages_ + index * kChunkSums * kBytesPerSum + threadIdx.x % kWarp * sizeof(float4);
  }

  uint32_t stages_;
  int splits_;
  int rank_;
};

}  // namespace kb::gemm
