// Sixteen keys of one KV head and their values, in a warp's own shared memory.
#pragma once

#include "common/pack.cuh"
#include "common/tiling.h"
#include "paged_decode/tuned.h"
#include "tile/global_memory.cuh"
#include "tile/hopper_sync.cuh"

namespace kb::paged_decode {

// One KV head of both caches.
template <class Cached>
struct CachedHead {
  const Cached* keys;
  const Cached* values;
  int pitch;  // from one place to the next
  int head_dim;
};

template <class Cached, int kHeadDim>
struct CachedTile {
  static constexpr int kRowBytes = kHeadDim * sizeof(Cached);
  static constexpr int kValuesOffset = kTileKeys * kRowBytes;
  static constexpr int kBytes = 2 * kValuesOffset;

  char* data;

  // Lane `first_lane` + i has the place in the cache of key i, or a negative one past the end. Such a key is
  // zeros, since an unused place may be NaN, and 0 * NaN is NaN.
  __device__ __forceinline__ void copy(const CachedHead<Cached>& cache, int own_place, int first_lane) const {
    const int lane = static_cast<int>(threadIdx.x % kWarp);
    const int channel = lane % kRowWords * 16 / int{sizeof(Cached)};
#pragma unroll
    for (int first = 0; first < kTileKeys; first += kWarp / kRowWords) {
      const int key = first + lane / kRowWords;
      const int place = __shfl_sync(~0U, own_place, first_lane + key);
      const bool exists = place >= 0 && channel < cache.head_dim;
      const int64_t source = exists ? int64_t{place} * cache.pitch + channel : 0;
      const uint32_t target = hopper::shared_address(data) + offset_of(key, channel);
      copy_async(target, cache.keys + source, exists);
      copy_async(target + kValuesOffset, cache.values + source, exists);
    }
  }

  __device__ Pack<Cached, 8> key(int key, int channel) const { return pack_at(offset_of(key, channel)); }
  __device__ Pack<Cached, 8> value(int key, int channel) const {
    return pack_at(kValuesOffset + offset_of(key, channel));
  }

 private:
  static constexpr int kRowWords = kRowBytes / 16;

  // The swizzle spreads both two neighbouring keys and four alternate ones over all the banks.
  __device__ static int offset_of(int key, int channel) {
    const int swizzle = ((key & 6) ^ (key & 1) << 2) & (kRowWords - 1);
    return key * kRowBytes + (channel * int{sizeof(Cached)} ^ swizzle * 16);
  }

  __device__ Pack<Cached, 8> pack_at(int offset) const {
    return Pack<Cached, 8>::load(reinterpret_cast<const Cached*>(data + offset));
  }
};

}  // namespace kb::paged_decode
