// One warp's attention over tiles of 16 keys, for up to eight query heads.
//
// The MMAs compute the transposes, K * q^T and V^T * weights, so that the heads fill their narrow side. A dot
// product does not care in which order its terms come, so each lane reads eight neighbouring channels
// straight into its operands. With lane = 4 * quad + member:
//
//   keys      the lane has keys quad and quad + 8, at channels 32 c + 8 member and the next seven
//   values    it has keys 2 member + {0, 1, 8, 9}, at channels 64 c + 8 quad and the next seven
//   results   it has heads 2 member and 2 member + 1, at those same channels
#pragma once

#include "attention/running_max.cuh"
#include "paged_decode/cached_tile.cuh"
#include "tile/warp_matrix.cuh"

namespace kb::paged_decode {

// Eight channels, as operands of the type T.
template <class T, class Cached>
__device__ uint4 widen(const Pack<Cached, 8>& pack) {
  if constexpr (std::is_same_v<T, Cached>) {
    return pack.words[0];
  } else {
    return Pack<T, 8>::from({pack[0], pack[1], pack[2], pack[3], pack[4], pack[5], pack[6], pack[7]})
        .words[0];
  }
}

template <class T, class Cached, int kHeadDim>
class WarpDecode {
 public:
  static constexpr int kOwnHeads = 2;
  static constexpr int kKeyChunks = kHeadDim / 32;
  static constexpr int kValueChunks = kHeadDim / 64;
  using Tile = CachedTile<Cached, kHeadDim>;

  // `q` is that of the first of `heads`.
  __device__ __forceinline__ WarpDecode(const T* q, int heads, int head_dim) {
#pragma unroll
    for (int chunk = 0; chunk < kKeyChunks; ++chunk) {
      const int channel = 32 * chunk + 8 * member();
      const bool exists = quad() < heads && channel < head_dim;
      query_[chunk] = exists ? Pack<T, 8>::load_constant(q + quad() * head_dim + channel).words[0] : uint4{};
    }
  }

  __device__ __forceinline__ void score_keys(const Tile& tile) {
#pragma unroll
    for (float& score : scores_) score = 0;
#pragma unroll
    for (int chunk = 0; chunk < kKeyChunks; ++chunk) {
      const uint4 upper = widen<T>(tile.key(quad(), 32 * chunk + 8 * member()));
      const uint4 lower = widen<T>(tile.key(quad() + 8, 32 * chunk + 8 * member()));
      const uint32_t query[] = {query_[chunk].x, query_[chunk].y, query_[chunk].z, query_[chunk].w};
      multiply_add<T>(scores_, {upper.x, lower.x, upper.y, lower.y}, query);
      multiply_add<T>(scores_, {upper.z, lower.z, upper.w, lower.w}, query + 2);
    }
  }

  // Adds the loaded values of the first `count` keys, weighted by their scores.
  __device__ __forceinline__ void add_values(const Tile& tile, int count, float scale) {
    float rescale[kOwnHeads];
#pragma unroll
    for (int head = 0; head < kOwnHeads; ++head) {
      float& upper = scores_[head];
      float& lower = scores_[2 + head];
      upper = quad() < count ? upper * scale : -INFINITY;
      lower = quad() + 8 < count ? lower * scale : -INFINITY;
      const float top = reduce_quads(fmaxf(upper, lower), [](float a, float b) { return fmaxf(a, b); });
      rescale[head] = running_[head].raise_to(top);
      upper = fast_exp2(upper - running_[head].offset());
      lower = fast_exp2(lower - running_[head].offset());
      sums_[head] = sums_[head] * rescale[head] + upper + lower;
    }
    const uint32_t weights[] = {transpose_matrix(Pack<T, 2>::from({scores_[0], scores_[1]}).words[0]),
                                transpose_matrix(Pack<T, 2>::from({scores_[2], scores_[3]}).words[0])};
#pragma unroll
    for (int chunk = 0; chunk < kValueChunks; ++chunk) {
      uint32_t pairs[4][4];  // by key, and by pair of channels
#pragma unroll
      for (int key = 0; key < 4; ++key) {
        const uint4 word =
            widen<T>(tile.value(2 * member() + key % 2 + key / 2 * 8, 64 * chunk + 8 * quad()));
        memcpy(pairs[key], &word, sizeof word);
      }
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) {
        float* sums = out_[chunk][pair];
#pragma unroll
        for (int i = 0; i < 4; ++i) sums[i] *= rescale[i % 2];
        // An operand's register has two keys of one channel, and a loaded one has two channels of one key.
        const auto first_channel = [&](int key) {
          return __byte_perm(pairs[key][pair], pairs[key + 1][pair], 0x5410);
        };
        const auto next_channel = [&](int key) {
          return __byte_perm(pairs[key][pair], pairs[key + 1][pair], 0x7632);
        };
        multiply_add<T>(sums, {first_channel(0), next_channel(0), first_channel(2), next_channel(2)},
                        weights);
      }
    }
  }

  // Calls store(head, channel, eight results, the log-sum-exp in base 2) for the lane's share.
  template <class Store>
  __device__ __forceinline__ void finish(float scale, const Store& store) const {
#pragma unroll
    for (int head = 0; head < kOwnHeads; ++head) {
      const float sum = reduce_quads(sums_[head], [](float a, float b) { return a + b; });
      const float factor = __fdividef(scale, sum);
#pragma unroll
      for (int chunk = 0; chunk < kValueChunks; ++chunk) {
        float results[8];
#pragma unroll
        for (int i = 0; i < 8; ++i) results[i] = out_[chunk][i / 2][i % 2 * 2 + head] * factor;
        store(2 * member() + head, 64 * chunk + 8 * quad(), results, running_[head].top + __log2f(sum));
      }
    }
  }

 private:
  __device__ static int quad() { return static_cast<int>(threadIdx.x % kWarp / 4); }
  __device__ static int member() { return static_cast<int>(threadIdx.x % 4); }

  template <class Combine>
  __device__ static float reduce_quads(float value, const Combine& combine) {
    return reduce_lanes<2, 4>(value, combine);
  }

  uint4 query_[kKeyChunks];
  float scores_[4];
  float out_[kValueChunks][4][4] = {};
  attention::RunningMax running_[kOwnHeads];
  float sums_[kOwnHeads] = {};  // of the lane's own keys
};

}  // namespace kb::paged_decode
